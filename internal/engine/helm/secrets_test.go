package helm

import (
	"errors"
	"strings"
	"testing"
	"unicode"

	"helm.sh/helm/v4/pkg/chart/common"
	chart4 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"
	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/redact"
)

// faultOf renders a template as Helm does, and reads its output.
func faultOf(template, secret string) error {
	c := &chart4.Chart{Metadata: &chart4.Metadata{Name: "app"}, Templates: []*common.File{{Name: "templates/a.yaml", Data: []byte(template)}}}
	request := renderRequest{Release: common.ReleaseOptions{Name: "app"}, Values: map[string]any{"secret": secret}}
	if _, err := request.render(c, engine.Engine{}); err != nil {
		return errors.New(locate(err.Error(), c).Text)
	}
	return nil
}

// It also pins the wordings of Helm in which package redact finds the template.
func TestThePublicTextOfHelmsErrorsHasTheTemplateAndNoSecret(t *testing.T) {
	transformations := []string{"toString", "upper", "trunc 6", "urlquery", "toJson", "b64enc", "quote", "sha1sum", `replace "q" "-"`}
	faults := []string{
		"{{ fail $v }}", "{{ required $v .Values.absent }}", "a: *{{ $v | b32enc | trunc 8 }}", "a: {{ printf `{{%s}}` $v }}", "a: !!int x{{ $v }}",
		"{{ tpl (printf `{{ x%s }}` $v) . }}", "{{ semver (print `x` $v) }}", "{{ include $v . }}", "{{ range $v }}{{ end }}",
		"{{ fail (print `template: app/templates/` $v `:1: `) }}",
	}
	rapid.Check(t, func(t *rapid.T) {
		fault := rapid.SampledFrom(faults).Draw(t, "fault")
		template := "{{ $v := .Values.secret | " + rapid.SampledFrom(transformations).Draw(t, "transformation") + " }}\n" + fault
		secret := rapid.StringMatching(`[*{&!]?q7[A-Za-z0-9 ]{2,10}`).Draw(t, "secret")
		err := faultOf(template, secret)
		if err == nil {
			t.Fatalf("%s has not failed", fault)
		}
		public := redact.Public(err)
		// Whatever the template has made of the secret, all that is left is the place and fixed phrases.
		_, rest, named := strings.Cut(public, "app/templates/a.yaml")
		if !named || strings.Contains(strings.ToLower(public), "q7") {
			t.Fatalf("%q is shown as %q", err, public)
		}
		for word := range strings.FieldsFuncSeq(rest, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }) {
			if word != "YAML" && word != "JSON" && len(word) > 2 && strings.Trim(word, "abcdefghijklmnopqrstuvwxyz") != "" {
				t.Fatalf("%q is shown with the word %q", err, word)
			}
		}
	})
}
