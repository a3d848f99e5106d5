package admission_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/admission"
)

func TestFluxMustHaveVerifiedTheArtifactThatItServes(t *testing.T) {
	is := func(name, status string, generation int) string {
		return fmt.Sprintf("{type: %s, status: '%s', observedGeneration: %d},", name, status, generation)
	}
	const git, notation = "verify: {mode: HEAD}", "verify: {provider: notation}"
	passed, outdated := is("SourceVerified", "True", 2), is("ArtifactOutdated", "True", 2)
	for name, c := range map[string]struct {
		spec, conditions, mode string
		want                   metav1.ConditionStatus
	}{
		"no verify":                            {"", is("SourceVerified", "False", 1), "", ""},
		"just added":                           {git, is("Ready", "True", 1), "", "Unknown"},
		"added, with all defaults":             {"verify: {}", "", "", "Unknown"},
		"failed":                               {git, is("SourceVerified", "False", 2), "HEAD", "False"},
		"passed":                               {git, passed, "HEAD", "True"},
		"passed before an edit":                {git, is("SourceVerified", "True", 1), "HEAD", "True"},
		"back at a commit that has passed":     {git, is("Ready", "True", 2), "HEAD", "True"},
		"the first pass is not stored yet":     {git, passed + outdated + is("ArtifactInStorage", "True", 1), "HEAD", "Unknown"},
		"a later pass is not stored yet":       {git, passed + outdated + is("ArtifactInStorage", "True", 2), "HEAD", "True"},
		"exempt":                               {notation, is("Ready", "True", 2), "", "True"},
		"ready from before notation was added": {notation, is("Ready", "True", 1), "", "Unknown"},
	} {
		source, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{metadata: {generation: 2}, spec: {%s}, status: {conditions: [%s], sourceVerificationMode: %q}}", c.spec, c.conditions, c.mode))
		if err != nil {
			t.Fatal(err)
		}
		if got := admission.FluxVerdict(source); (got == nil) != (c.want == "") || got != nil && got.Status != c.want {
			t.Errorf("%s: got %v, want %q", name, got, c.want)
		}
	}
}
