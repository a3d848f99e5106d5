package cli

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func groupOf(first, clusters int, steps ...contract.Step) contract.PreviewGroup {
	group := contract.PreviewGroup{Steps: steps}
	for i := range clusters {
		group.Clusters = append(group.Clusters, api.Key{Kind: api.KindCluster, Namespace: "default", Name: fmt.Sprint("c", first+i)})
	}
	return group
}

func releaseStep(name string, move contract.Move, from, to string, objects ...contract.ObjectStep) contract.Step {
	return contract.Step{
		Profile: api.Key{Kind: api.KindClusterProfile, Name: "p"}, Unit: api.UnitID{Feature: api.FeatureHelm, Name: name},
		Move: move, Chart: &contract.ChartChange{From: from, To: to}, Objects: objects,
	}
}

func objectStep(action api.Action, name string, diff int) contract.ObjectStep {
	return contract.ObjectStep{ObjectID: api.ObjectID{Kind: "ConfigMap", Namespace: "ns", Name: name}, Action: action, Diff: diff}
}

func previewOf(groups ...contract.PreviewGroup) contract.Preview {
	return contract.Preview{Results: []contract.Result{{Object: api.Key{Kind: api.KindClusterProfile, Name: "p"}, Effect: contract.Configured}}, Groups: groups}
}

func TestTheSummaryJoinsWhatIsAlikeOnSeveralGroups(t *testing.T) {
	upgrade := releaseStep("ns/ingress", contract.Update, "4.14.5", "4.15.1", objectStep(api.ActionDelete, "dropped", 0))
	failing := releaseStep("ns/broken", contract.Update, "1", "2")
	failing.Failure = "no\nsuch chart"
	volume := objectStep(api.ActionDelete, "data", 0)
	volume.Destructive = true
	untried := groupOf(300, 1, releaseStep("ns/ingress", contract.Update, "4.13.0", "4.15.1"))
	untried.Untried, untried.Note = true, "no dry run: the cluster is new"
	summary := summarize(previewOf(
		groupOf(0, 200, upgrade, releaseStep("a/db", contract.Gain, "", "1.0"), releaseStep("b/db", contract.Update, "v2.0", "2.0")),
		groupOf(200, 12, upgrade, failing, releaseStep("ns/cache", contract.Lose, "7.0", "", objectStep(api.ActionDelete, "a", 0), volume),
			releaseStep("ns/moved", contract.Gain, "", "3.1"), releaseStep("ns/moved", contract.HandOver, "3.0", "")),
		untried,
	))
	for _, c := range []struct {
		got  planSection
		want []string
	}{
		{summary.failures, []string{"Helm/ns/broken of p on 12 clusters (c200, c201, c202 and 9 more): no such chart"}},
		{summary.deletions, []string{
			"ConfigMap ns/data is deleted WITH ITS DATA on 12 clusters (c200, c201, c202 and 9 more)",
			"ConfigMap ns/dropped of p is deleted on 212 clusters (c0, c1, c2 and 209 more)",
			"Helm/ns/cache of p is removed from 12 clusters (c200, c201, c202 and 9 more): 2 objects",
		}},
		{summary.releases, []string{
			"ingress 4.14.5 → 4.15.1 on 212 clusters", "a/db 1.0 is new on 200 clusters", "b/db 2.0 is reconfigured on 200 clusters",
			"cache 7.0 is uninstalled from 12 clusters", "moved 3.0 → 3.1 on 12 clusters", "ingress 4.13.0 → 4.15.1 on 1 cluster",
		}},
		{summary.unchecked, []string{"all steps on 1 cluster: no dry run: the cluster is new"}},
	} {
		if !slices.Equal(c.got.lines, c.want) {
			t.Errorf("%s:\n%s\nwant:\n%s", c.got.title, strings.Join(c.got.lines, "\n"), strings.Join(c.want, "\n"))
		}
	}
}

func TestLongAndManyDiffsAreFoldedAndChangesComeFirst(t *testing.T) {
	step := releaseStep("ns/web", contract.Update, "1", "2", objectStep(api.ActionUpdate, "long", 1))
	diffs := []string{strings.Repeat("+long\n", 61)}
	for i := range 1000 {
		diffs = append(diffs, strings.Repeat("+new\n", 30))
		step.Objects = append(step.Objects, objectStep(api.ActionCreate, fmt.Sprint(i), len(diffs)))
	}
	diffs = append(diffs, strings.Repeat("+edited\n", 20))
	step.Objects = append(step.Objects, objectStep(api.ActionUpdate, "last", len(diffs)))
	preview := previewOf(groupOf(0, 1, step))
	preview.Diffs = diffs
	for _, c := range []struct {
		full                  bool
		long, created, edited int
	}{{false, 0, 360, 20}, {true, 61, 30_000, 20}} {
		var out bytes.Buffer
		(&app{stdout: &out}).printPreview(preview, false, c.full)
		text := out.String()
		if got := []int{strings.Count(text, "+long"), strings.Count(text, "+new"), strings.Count(text, "+edited")}; !slices.Equal(got, []int{c.long, c.created, c.edited}) {
			t.Errorf("with full %v, the lines shown are %v", c.full, got)
		}
		if says := strings.Contains(text, "[diff 1: 61 lines, folded]") && strings.Contains(text, "Folded: 989 of 1002 diffs"); says == c.full {
			t.Errorf("with full %v, the plan says that it has folded: %v", c.full, says)
		}
	}
}

// outsideFences returns the text that CommonMark does not take for code, and fails if a block stays open.
func outsideFences(t *testing.T, markdown string) string {
	t.Helper()
	var outside strings.Builder
	fence := ""
	for _, line := range strings.FieldsFunc(markdown, func(r rune) bool { return r == '\n' || r == '\r' }) {
		bare := strings.TrimSpace(line)
		switch {
		case fence == "" && strings.HasPrefix(bare, "```"):
			fence = bare[:len(bare)-len(strings.TrimLeft(bare, "`"))]
		case fence == "":
			outside.WriteString(line + "\n")
		case strings.HasPrefix(bare, fence) && strings.Trim(bare, "`") == "":
			fence = ""
		}
	}
	if fence != "" {
		t.Error("a block is not closed")
	}
	return outside.String()
}

func TestMarkdownFitsACommentAndKeepsUsersTextInItsBlocks(t *testing.T) {
	for _, text := range []string{
		"@evil <img src=x>", "x\n```\n@evil", "x\r````\r@evil", "\n " + strings.Repeat("`", 599) + "\n@evil", "</details>@evil", strings.Repeat("\x00é@evil", 300),
		strings.Repeat("`", 70_000) + "\n@evil",
	} {
		for _, size := range []int{1, 700} {
			preview := previewOf()
			preview.Review, preview.Files = true, []string{text}
			for i := range size {
				name := fmt.Sprint(i, text)
				step := releaseStep(name, contract.Update, text, "2", objectStep(api.ActionDelete, name, 0), objectStep(api.ActionUpdate, name, i+1))
				failing := releaseStep(name, contract.Update, "1", "2")
				failing.Failure, step.Unchecked = text, []string{text}
				preview.Groups, preview.Diffs = append(preview.Groups, groupOf(i, 1, step, failing)), append(preview.Diffs, " "+text+"\n")
				preview.Changed = append(preview.Changed, contract.ChangedRelease{Message: text})
				if len(text) > 10_000 && i == 40 {
					break
				}
			}
			comment := markdownOf(preview, true)
			for _, markdown := range []string{comment, markdownOfError(errors.New(strings.Repeat(text, min(size, 50))))} {
				if outside := outsideFences(t, markdown); len(markdown) > commentBytes || strings.Contains(outside, "evil") || !strings.Contains(markdown, "evil") && len(text) < 500 {
					t.Errorf("%.20q, %d times, makes %d bytes, and outside the blocks:\n%.2000s", text, size, len(markdown), outside)
				}
			}
			for _, title := range []string{"Failures", "Deletions"} {
				_, part, found := strings.Cut(comment, fmt.Sprintf("#### %s (%d)\n", title, len(preview.Groups)))
				part, _, _ = strings.Cut(part, "\n#### ")
				shown := strings.Count(part, "\nHelm/") + strings.Count(part, "\nConfigMap ")
				if cut := len(preview.Groups) - shown; !found || shown == 0 || cut > 0 != strings.Contains(part, fmt.Sprintf("comment: %d more", cut)) {
					t.Errorf("%.20q, %d times: %d %s are shown, and the rest is not counted", text, size, shown, title)
				}
			}
		}
	}
}
