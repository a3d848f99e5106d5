package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func hostileText() *rapid.Generator[string] {
	return rapid.StringOf(rapid.RuneFrom([]rune("a \"\\\n\r\t\x00\x1b\x7f\u0085\u009b\u202e\u2028\ufeff\uffffü🚢")))
}

func steers(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }

func TestNoTextSteersATerminal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := hostileText().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		if got := escapeControls(text); strings.ContainsFunc(got, steers) || !utf8.ValidString(got) {
			t.Fatalf("inert gave %q", got)
		}
		if got := oneLine(text); strings.ContainsFunc(got, unicode.IsControl) || strings.Contains(got, "\u202e") {
			t.Fatalf("oneLine gave %q", got)
		}
	})
}

func TestJSONAndYAMLKeepAnyText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := hostileText().Draw(t, "text")
		for output, decode := range map[format]func([]byte, any) error{
			formatJSON: json.Unmarshal,
			formatYAML: func(data []byte, into any) error { return yaml.Unmarshal(data, into) },
		} {
			var printed strings.Builder
			if err := output.print(escapingWriter{&printed}, item{json: wire.Canonical([]string{want})}); err != nil {
				t.Fatal(err)
			}
			var got []string
			if err := decode([]byte(printed.String()), &got); err != nil || got[0] != want {
				t.Fatalf("%s: %q came back as %q, %v", output, printed.String(), got, err)
			}
		}
	})
}

func TestTheLiveViewFitsItsTerminalAndErasesWhatItDrew(t *testing.T) {
	var screen strings.Builder
	view := liveView{out: &screen, size: func() (int, int) { return 30, 4 }}
	failed := contract.Outstanding{Unit: api.UnitStatus{State: api.StateFailed, Message: "\x1b[2J\n" + strings.Repeat("x", 50)}}
	view.show(contract.Progress{Units: 4, Provisioned: 1, Clusters: 1, Outstanding: []contract.Outstanding{failed, failed}, More: 1})
	view.clear()
	view.clear()
	want := "[=====               ] 1 of 4…\n  Failed: \\u001b[2J xxxxxxxxx…\n  and 2 more\n\x1b[3A\r\x1b[J"
	if got := strings.NewReplacer("\x1b[?7l", "", "\x1b[?7h", "").Replace(screen.String()); got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestALogGetsEachFailureOnce(t *testing.T) {
	var log strings.Builder
	view := newProgressView(&log, &log)
	progress := contract.Progress{Units: 1, Clusters: 1, Outstanding: []contract.Outstanding{{
		Cluster: api.Key{Namespace: "fleet", Name: "prod"}, Profile: api.Key{Kind: api.KindClusterProfile, Name: "web"},
		Unit: api.UnitStatus{Feature: api.FeatureHelm, Name: "web/nginx", State: api.StateFailed, Message: "no\nchart"},
	}}}
	view.show(progress)
	view.show(progress)
	const want = "Waiting: 0 of 1 unit done on 1 cluster\n  cluster fleet/prod, ClusterProfile web, Helm web/nginx: Failed: no chart\n"
	if log.String() != want {
		t.Errorf("got %q", log.String())
	}
}
