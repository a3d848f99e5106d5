package surface

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	root = "../.."
	list = "testdata/surface.txt"
)

var update = flag.Bool("update", false, "add the new names to the list, from which none is ever taken")

func TestExportedNamesAreThoseListed(t *testing.T) {
	text, err := os.ReadFile(list)
	if err != nil {
		t.Fatal(err)
	}
	listed, found := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }), exported(t)
	if *update {
		listed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(listed, found))))
		if err := os.WriteFile(list, []byte(strings.Join(listed, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, line := range listed {
		if !slices.Contains(found, line) {
			t.Errorf("removed or changed, which breaks those who import it: %s", line)
		}
	}
	for _, line := range found {
		if !slices.Contains(listed, line) {
			t.Errorf("new; if outsiders need it for good, run `go test ./internal/surface -update`: %s", line)
		}
	}
}

// exported has a line for each name in the packages that another module can import.
func exported(t *testing.T) (lines []string) {
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (name == "test" || entry.Name() == "internal" || entry.Name() == "testdata" || entry.Name()[0] == '.'):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, name), nil, parser.SkipObjectResolution)
		if err != nil || file.Name.Name == "main" {
			return err
		}
		for _, line := range declared(file) {
			if hidden := internalIn(file, line); hidden != "" {
				t.Errorf("%s: outsiders cannot import %s: %s", name, hidden, line)
			}
			lines = append(lines, path.Dir(name)+": "+line)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

func internalIn(file *ast.File, line string) string {
	words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" *[](),", r) })
	for _, spec := range file.Imports {
		imported := strings.Trim(spec.Path.Value, `"`)
		if strings.Contains(imported, "/internal/") && slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, path.Base(imported)+".") }) {
			return imported
		}
	}
	return ""
}

func declared(file *ast.File) (lines []string) {
	for _, declaration := range file.Decls {
		switch d := declaration.(type) {
		case *ast.FuncDecl:
			name, reachable := d.Name.Name, d.Name.IsExported()
			if d.Recv != nil {
				receiver := types.ExprString(d.Recv.List[0].Type)
				name, reachable = "("+receiver+")."+name, reachable && token.IsExported(strings.TrimPrefix(receiver, "*"))
			}
			if reachable {
				lines = append(lines, "func "+name+strings.TrimPrefix(types.ExprString(d.Type), "func"))
			}
		case *ast.GenDecl:
			for _, spec := range d.Specs {
				lines = append(lines, specified(d.Tok, spec)...)
			}
		}
	}
	return lines
}

func specified(keyword token.Token, spec ast.Spec) (lines []string) {
	switch s := spec.(type) {
	case *ast.ValueSpec:
		for i, name := range s.Names {
			line := keyword.String() + " " + name.Name
			if s.Type != nil {
				line += " " + types.ExprString(s.Type)
			}
			if i < len(s.Values) {
				line += " = " + types.ExprString(s.Values[i])
			}
			if name.IsExported() {
				lines = append(lines, line)
			}
		}
	case *ast.TypeSpec:
		if structure, is := s.Type.(*ast.StructType); is && s.Name.IsExported() {
			return append(fields(s.Name.Name, structure), "type "+s.Name.Name+" struct")
		} else if s.Name.IsExported() {
			return []string{"type " + s.Name.Name + " " + types.ExprString(s.Type)}
		}
	}
	return lines
}

func fields(owner string, structure *ast.StructType) (lines []string) {
	for _, field := range structure.Fields.List {
		rest := types.ExprString(field.Type)
		if field.Tag != nil {
			rest += " " + field.Tag.Value
		}
		if field.Names == nil {
			lines = append(lines, "type "+owner+" embeds "+rest)
		}
		for _, name := range field.Names {
			if name.IsExported() {
				lines = append(lines, "type "+owner+"."+name.Name+" "+rest)
			}
		}
	}
	return lines
}
