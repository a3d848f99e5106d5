package resolve

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
)

// secrets are those of templateResourceRefs, which templates can put into a version, an address, a path or a name.
type secrets struct {
	// decoys stand in for them, by identifier.
	decoys map[string]map[string]any
	// shaped says that they have shaped a field of the entry that is being resolved.
	shaped bool
	// inPaths are the texts that a unit's name leaves out of its path. A unit is known by its name and its digest on
	// the clusters, so a change of what is found here would redeploy it.
	inPaths []string
}

// shortestInPath spares values such as "prod".
const shortestInPath = 5

func (s *secrets) add(identifier string, secret map[string]any) {
	decoy := runtime.DeepCopyJSON(secret)
	redact.PlantDecoys(decoy)
	if s.decoys == nil {
		s.decoys = map[string]map[string]any{}
	}
	s.decoys[identifier] = decoy

	data, _ := secret["data"].(map[string]any)
	for _, value := range data {
		encoded, _ := value.(string)
		decoded, _ := base64.StdEncoding.DecodeString(encoded) // The store has encoded it.
		s.addText(encoded)
		s.addText(string(decoded))
	}
	slices.SortFunc(s.inPaths, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
}

func (s *secrets) addText(text string) {
	s.inPaths = append(s.inPaths, text)
	if len(text) < shortestInPath {
		return
	}
	s.inPaths = append(s.inPaths, base64.StdEncoding.EncodeToString([]byte(text)))
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if len(line) >= shortestInPath {
			quoted := strconv.Quote(line)
			s.inPaths = append(s.inPaths, line, quoted[1:len(quoted)-1])
		}
	}
}

// maskPath is a rendered path as a unit's name has it.
func (s *secrets) maskPath(path string) string {
	for _, text := range s.inPaths {
		if len(text) >= shortestInPath {
			path = strings.ReplaceAll(path, text, redact.Hidden)
		}
	}
	return path
}

func (s *secrets) inPath(path string) bool {
	return slices.Contains(s.inPaths, path) || s.maskPath(path) != path
}

// renderTwice renders fields of an entry, and then again with decoys if its templates see a Secret. It notes whether
// the two differ.
func renderTwice[T any](r *resolution, render func(template.Scope) (T, error)) (rendered, withDecoys T, err error) {
	if err := r.review.checkTime(); err != nil {
		return rendered, withDecoys, err
	}
	scope := r.templateScope()
	rendered, err = render(scope)
	if r.secrets.decoys == nil {
		return rendered, rendered, err
	}
	scope.Resources = maps.Clone(scope.Resources)
	maps.Copy(scope.Resources, r.secrets.decoys)
	withDecoys, errDecoys := render(scope)
	if !reflect.DeepEqual(rendered, withDecoys) || fmt.Sprint(err) != fmt.Sprint(errDecoys) {
		r.secrets.shaped = true
	}
	return rendered, withDecoys, err
}

// hold words an entry's error for the status.
func (s *secrets) hold(err error) (message, withheld string) {
	if public := redact.Public(err); s.shaped && public != err.Error() {
		return public + " " + wire.MessageWithheld, err.Error()
	}
	return err.Error(), ""
}
