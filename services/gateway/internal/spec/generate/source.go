package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"strings"
)

// source is what reflection cannot tell of the types. Its keys are such as contract.Verdict and contract.Verdict.Source.
type source struct {
	// comments has an entry for every type, even an empty one.
	comments  map[string]string
	constants map[string][]any
}

func readSource(root string) (source, error) {
	s := source{map[string]string{}, map[string][]any{}}
	for _, folder := range []string{"pkg/contract", "pkg/api"} {
		paths, err := filepath.Glob(filepath.Join(root, folder, "*.go"))
		if err != nil {
			return s, err
		}
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
			if err != nil {
				return s, err
			}
			for _, declaration := range file.Decls {
				if group, ok := declaration.(*ast.GenDecl); ok {
					s.add(file.Name.Name+".", group)
				}
			}
		}
	}
	return s, nil
}

func (s source) add(prefix string, group *ast.GenDecl) {
	for _, spec := range group.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			name := prefix + spec.Name.Name
			s.comments[name] = sentences(spec.Doc)
			if len(group.Specs) == 1 && spec.Doc == nil {
				s.comments[name] = sentences(group.Doc)
			}
			if structure, ok := spec.Type.(*ast.StructType); ok {
				for _, field := range structure.Fields.List {
					for _, each := range field.Names {
						s.comments[name+"."+each.Name] = sentences(field.Doc)
					}
				}
			}
		case *ast.ValueSpec:
			typ, named := spec.Type.(*ast.Ident)
			for _, value := range spec.Values {
				if literal, ok := value.(*ast.BasicLit); ok && named && literal.Kind == token.STRING {
					text, _ := strconv.Unquote(literal.Value) // The parser has checked it.
					s.constants[prefix+typ.Name] = append(s.constants[prefix+typ.Name], text)
				}
			}
		}
	}
}

func sentences(comment *ast.CommentGroup) string {
	return strings.Join(strings.Fields(comment.Text()), " ")
}
