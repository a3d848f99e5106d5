package source

import (
	"bytes"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
)

func TestIndexLayouts(t *testing.T) {
	const plain = "apiVersion: v1\nentries:\n  web:\n  - version: 1.10\n    description: |\n      - no item\n\n      entries:\n    urls:\n    - a.tgz\n# note\n  db: []\ngenerated: now\n"
	for name, text := range map[string]string{
		"Helm's":         plain,
		"BOM and CRLF":   "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"indented lists": "---\nentries:\n    \"web\":\n        -\n          version: 1.10\n          urls: [a.tgz]\n",
		"flow":           "entries: {web: [{version: 1.10, urls: [a.tgz]}]}",
		"JSON":           `{"entries": {"web": [{"version": "1.10", "urls": ["a.tgz"]}]}}`,
		"anchors":        "entries:\n  db:\n  - {urls: &u [a.tgz]}\n  web:\n  - {version: 1.10, urls: *u}\n",
		"wrapped text":   "entries:\n  db:\n  - description: \"a\nb\"\n  web:\n  - {version: 1.10, urls: [a.tgz]}\n",
	} {
		got, err := parseIndex([]byte(text))
		if want := []indexEntry{{Version: "1.10", URLs: []string{"a.tgz"}}}; err != nil || !reflect.DeepEqual(got["web"], want) {
			t.Errorf("%s: got %v, %v, want %v", name, got, err, want)
		}
	}
	for _, text := range []string{"", "<html>", "a: b", "{}", "entries:\n  web: [\n"} {
		if _, err := parseIndex([]byte(text)); err == nil {
			t.Errorf("%q passes for an index", text)
		}
	}
}

// largeIndex has entries of about 600 bytes.
func largeIndex(charts, versions int) []byte {
	var out bytes.Buffer
	out.WriteString("apiVersion: v1\nentries:\n")
	for chart := range charts {
		fmt.Fprintf(&out, "  chart%d:\n", chart)
		for version := range versions {
			fmt.Fprintf(&out, "  - description: %s\n    keywords:\n%s    urls:\n    - chart%d-1.0.%d.tgz\n    version: 1.0.%[4]d\n",
				strings.Repeat("word ", 50), strings.Repeat("    - keyword\n", 20), chart, version)
		}
	}
	return out.Bytes()
}

func parseWhole(data []byte) (index, error) {
	var whole struct{ Entries index }
	err := yaml.Unmarshal(data, &whole)
	return whole.Entries, err
}

func TestParsingInPiecesEqualsParsingWhole(t *testing.T) {
	data := largeIndex(3, 400)
	got, ok := parseInPieces(data)
	if !ok || len(got["chart2"]) != 400 || !reflect.DeepEqual(got, must(parseWhole(data))) {
		t.Errorf("got %d charts, in pieces %t", len(got), ok)
	}
}

// BenchmarkIndex parses 30 MB, and reports the largest heap beside that of parsing it whole.
func BenchmarkIndex(b *testing.B) {
	data := largeIndex(100, 500)
	for name, parse := range map[string]func([]byte) (index, error){"pieces": parseIndex, "whole": parseWhole} {
		b.Run(name, func(b *testing.B) {
			runtime.GC()
			var peak atomic.Uint64
			go func() {
				for ; b.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
					var stats runtime.MemStats
					runtime.ReadMemStats(&stats)
					peak.Store(max(peak.Load(), stats.HeapAlloc))
				}
			}()
			for b.Loop() {
				must(parse(data))
			}
			b.ReportMetric(float64(peak.Load()>>20), "peak-MiB")
		})
	}
}
