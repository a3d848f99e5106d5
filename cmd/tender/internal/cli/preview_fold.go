package cli

import (
	"strings"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Unless all are asked for, a plan shows the diffs of up to so many lines each, and so many together.
const (
	longestUnfolded = 60
	allUnfolded     = 400
)

// unfolded has the numbers of the diffs to show. Changes come before new objects, which are most of a first plan.
func unfolded(preview contract.Preview, full bool) map[int]bool {
	shown, room := map[int]bool{}, allUnfolded
	for _, action := range []api.Action{api.ActionUpdate, api.ActionCreate} {
		for _, group := range preview.Groups {
			for _, step := range group.Steps {
				for _, object := range step.Objects {
					if object.Action != action || object.Diff == 0 || shown[object.Diff] {
						continue
					}
					if lines := len(diffLines(preview, object.Diff)); full || lines <= min(longestUnfolded, room) {
						shown[object.Diff], room = true, room-lines
					}
				}
			}
		}
	}
	return shown
}

// diffLines leaves out the diff's head, which is always the same.
func diffLines(preview contract.Preview, number int) []string {
	if number > len(preview.Diffs) {
		return nil
	}
	diff := strings.TrimPrefix(preview.Diffs[number-1], "--- deployed\n+++ proposed\n")
	return strings.Split(strings.TrimSuffix(diff, "\n"), "\n")
}
