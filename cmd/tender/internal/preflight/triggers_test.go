package preflight

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestWhatBecomesOfAGeneratedProfile(t *testing.T) {
	key := api.Key{Kind: api.KindClusterProfile, Name: "sveltos-1"}
	ofASecret := &api.EventRecord{Spec: api.EventRecordSpec{Resources: []api.RecordedResource{{Confidential: true}}}}
	reading := func(kind api.Kind) adjustment {
		copied := api.PolicyRef{Reference: api.Reference{Kind: kind, Namespace: api.SveltosNamespace}}
		return adjustment{inTheOpen: rendersInTheOpen(&api.ProfileSpec{PolicyRefs: []api.PolicyRef{copied}})}
	}
	for name, c := range map[string]struct {
		made   adjustment
		record *api.EventRecord
		stored bool
		want   string
	}{
		"its trigger goes on with it": {reading(api.KindConfigMap), &api.EventRecord{}, true, ""},
		"a Secret in a Secret":        {reading(api.KindSecret), ofASecret, true, ""},
		"a Secret in a ConfigMap":     {reading(api.KindConfigMap), ofASecret, true, noteInTheOpen},
		"no trigger takes it":         {adjustment{}, nil, true, noteGenerated},
		"its object has gone":         {adjustment{}, nil, false, "go with it"},
		"and it leaves its add-ons":   {adjustment{leaves: true}, nil, false, "its add-ons stay"},
	} {
		t.Run(name, func(t *testing.T) {
			var found collector
			seen := triggers{byProfile: map[api.Key]*api.EventRecord{key: c.record}, stored: map[api.Key]bool{key: c.stored}}
			found.addGenerated(key, c.made, &snapshot{triggers: seen})
			got := ""
			for _, finding := range append(found.Notes, found.Writes...) {
				got += finding.Message
			}
			if !strings.HasSuffix(got, c.want) || (got == "") != (c.want == "") {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
