package script

import (
	"errors"
	"reflect"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/template/guard"
	"github.com/tenderfleet/tender/internal/limits"
)

const (
	// maxSyntaxDepth keeps the compiler, which recurses, from running out of stack.
	maxSyntaxDepth = 5000
	// concatFunction does the work of the operator "..". No identifier can hide it.
	concatFunction = "(concat)"
)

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
		return nil, p.stopped(guard.Exceeded("is longer than the limit of %d MiB", limits.LuaCode>>20))
	}
	chunk, err := parse.Parse(strings.NewReader(p.code), chunkName)
	if err != nil {
		return nil, p.syntaxFault(err)
	}
	if !routeConcat(reflect.ValueOf(chunk), 0) {
		return nil, p.fault("is nested too deeply")
	}
	if p.compiled, err = lua.Compile(chunk, chunkName); err != nil {
		return nil, p.syntaxFault(err)
	}
	return p, nil
}

// syntaxFault leaves out the token, since the script may come from a Secret.
func (p *Program) syntaxFault(err error) *Error {
	var (
		syntax  *parse.Error
		compile *lua.CompileError
	)
	switch {
	case errors.As(err, &syntax) && syntax.Pos.Line == parse.EOF:
		return p.fault(syntax.Message + " at the end of the script")
	case errors.As(err, &syntax):
		return p.faultAt(syntax.Pos.Line, syntax.Message)
	case errors.As(err, &compile):
		return p.faultAt(compile.Line, compile.Message)
	}
	return p.fault("cannot be compiled")
}

// routeConcat turns each chain of ".." under a node into a call, since one instruction could otherwise allocate
// gigabytes. It reports false for a tree that is too deep.
func routeConcat(node reflect.Value, depth int) bool {
	if depth > maxSyntaxDepth {
		return false
	}
	switch node.Kind() {
	case reflect.Interface:
		if chain, ok := node.Interface().(*ast.StringConcatOpExpr); ok {
			node.Set(reflect.ValueOf(concatCall(chain)))
		}
		return routeConcat(node.Elem(), depth+1)
	case reflect.Pointer:
		return routeConcat(node.Elem(), depth)
	case reflect.Slice:
		for _, item := range node.Seq2() {
			if !routeConcat(item, depth) {
				return false
			}
		}
	case reflect.Struct:
		for _, field := range node.Fields() {
			if field.CanSet() && !routeConcat(field, depth) {
				return false
			}
		}
	default:
	}
	return true
}

func concatCall(chain *ast.StringConcatOpExpr) *ast.FuncCallExpr {
	// The closing nil keeps a last operand that is a call to its first result.
	function, end := &ast.IdentExpr{Value: concatFunction}, &ast.NilExpr{}
	call := &ast.FuncCallExpr{Func: function, AdjustRet: true}
	for _, node := range []ast.Expr{function, end, call} {
		node.SetLine(chain.Line())
		node.SetLastLine(chain.LastLine())
	}
	var last ast.Expr
	for more := true; more; chain, more = last.(*ast.StringConcatOpExpr) {
		call.Args, last = append(call.Args, chain.Lhs), chain.Rhs
	}
	call.Args = append(call.Args, last, end)
	return call
}
