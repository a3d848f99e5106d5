package limits_test

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"regexp"
	"strings"
	"testing"
)

const page = "../../docs/limits.md"

var update = flag.Bool("update", false, "write the table into "+page)

// figure is a limit as the page gives it.
func figure(t *testing.T, value ast.Expr) string {
	t.Helper()
	number, unit, _ := strings.Cut(types.ExprString(value), " * ")
	suffix, known := map[string]string{"": "", "kiB": " KiB", "miB": " MiB", "time.Second": " s"}[unit]
	if !known || strings.Trim(number, "0123456789_") != "" {
		t.Errorf("%s is not a number with a unit that the page knows", types.ExprString(value))
	}
	return strings.ReplaceAll(number, "_", ",") + suffix
}

func table(t *testing.T) string {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "limits.go", nil, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	text := "| Of | What | Limit |\n|---|---|--:|\n"
	for _, declaration := range file.Decls {
		group := declaration.(*ast.GenDecl)
		heading := strings.TrimSpace(group.Doc.Text())
		for _, spec := range group.Specs {
			limit, isLimit := spec.(*ast.ValueSpec)
			if !isLimit || !limit.Names[0].IsExported() {
				continue
			}
			what, described := strings.CutPrefix(strings.TrimSpace(limit.Doc.Text()), limit.Names[0].Name+" is ")
			if !described {
				t.Fatalf("the comment of %[1]s must begin with \"%[1]s is\"", limit.Names[0].Name)
			}
			text += fmt.Sprintf("| %s | %s | %s |\n", heading, strings.ToUpper(what[:1])+what[1:], figure(t, limit.Values[0]))
			heading = ""
		}
	}
	return text
}

func TestThePageHasTheLimitsOfTheCode(t *testing.T) {
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	want, written := table(t), regexp.MustCompile(`(?m)^\| Of \| What \| Limit \|\n(\|.*\n)*`)
	if *update {
		if err := os.WriteFile(page, written.ReplaceAllLiteral(text, []byte(want)), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(written.Find(text)) != want {
		t.Errorf("the table is stale; run `go test ./internal/limits -update`, which writes:\n%s", want)
	}
}
