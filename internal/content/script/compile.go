package script

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/limits"
)

// maxSyntaxDepth keeps the compiler, which recurses, from running out of stack in `tender validate`.
const maxSyntaxDepth = 5000

// Program is a compiled script. It is safe for concurrent use.
type Program struct {
	name, code string
	compiled   *lua.FunctionProto
}

// Compile parses a script. name says where it is written.
func Compile(name, code string) (*Program, error) {
	p := &Program{name: name}
	var err error
	if p.code, err = document.Text([]byte(code)); err != nil {
		return nil, p.fault(err.Error())
	}
	if len(p.code) > limits.LuaCode {
		limit := fmt.Sprintf("is longer than the limit of %d MiB", limits.LuaCode>>20)
		return nil, &Error{Name: name, Message: limit, Limit: limit}
	}
	chunk, err := parse.Parse(strings.NewReader(p.code), chunkName)
	if err != nil {
		return nil, p.syntaxFault(err)
	}
	if tooDeep(reflect.ValueOf(chunk), 0) {
		return nil, p.fault("is nested too deeply")
	}
	if p.compiled, err = lua.Compile(chunk, chunkName); err != nil {
		return nil, p.syntaxFault(err)
	}
	return p, nil
}

// syntaxFault leaves out the token, since the script may come from a Secret.
func (p *Program) syntaxFault(err error) *Error {
	syntax, isSyntax := errors.AsType[*parse.Error](err)
	compile, isCompile := errors.AsType[*lua.CompileError](err)
	switch {
	case isSyntax && syntax.Pos.Line == parse.EOF:
		return p.fault(syntax.Message + " at the end of the script")
	case isSyntax:
		return p.faultAt(syntax.Pos.Line, syntax.Message)
	case isCompile:
		return p.faultAt(compile.Line, compile.Message)
	}
	return p.fault("cannot be compiled")
}

// tooDeep walks a syntax tree, for which gopher-lua has no visitor.
func tooDeep(node reflect.Value, depth int) bool {
	switch node.Kind() {
	case reflect.Interface:
		return depth > maxSyntaxDepth || tooDeep(node.Elem(), depth+1)
	case reflect.Pointer:
		return tooDeep(node.Elem(), depth)
	case reflect.Slice:
		for _, item := range node.Seq2() {
			if tooDeep(item, depth) {
				return true
			}
		}
	case reflect.Struct:
		for _, field := range node.Fields() {
			if tooDeep(field, depth) {
				return true
			}
		}
	default:
	}
	return false
}
