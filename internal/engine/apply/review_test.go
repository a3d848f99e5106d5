package apply

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/engine/kube"
)

func TestRenderedDiffShowsNoChangeWhereRenderingsVary(t *testing.T) {
	object := func(random, size string) *kube.Object {
		return &kube.Object{Object: map[string]any{
			"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{"name": "a"},
			"spec": map[string]any{"args": []any{"run", random}, "salt": random, "size": size},
		}}
	}
	if diff := RenderedDiff(object("one", "small"), object("two", "small"), object("three", "small")); diff != "" {
		t.Errorf("random values make the diff:\n%s", diff)
	}
	for _, before := range []*kube.Object{nil, object("one", "small")} {
		diff := RenderedDiff(before, object("two", "large"), object("three", "large"))
		if !strings.Contains(diff, "+  size: large") || strings.Contains(diff, "two") || strings.Contains(diff, "one") {
			t.Errorf("the diff is:\n%s", diff)
		}
	}
}
