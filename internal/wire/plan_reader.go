package wire

import (
	"bytes"
	"reflect"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// PlanReader decodes plans. Like clusters have the same jobs, which it decodes once. Their plans share that list, so
// nobody may edit it. The zero value is ready, and is safe for concurrent use.
type PlanReader struct {
	mu sync.Mutex
	// recent has the latest first.
	recent []jobList
}

type jobList struct {
	text []byte
	jobs []Job
}

// Read gives what Decode would.
func (r *PlanReader) Read(data []byte) (*Plan, error) {
	const name = `"jobs":`
	if before, after, found := bytes.Cut(data, []byte(name)); found {
		if list, isList := r.listAt(after); isList {
			// The stand-in arrives only if the member is the plan's own, and not that of a field from a later release.
			plan, err := Decode[Plan](slices.Concat(before, []byte(name+`[{"paused":"\u0000"}]`), after[len(list.text):]))
			if err == nil && reflect.DeepEqual(plan.Jobs, []Job{{Paused: "\x00"}}) {
				plan.Jobs = list.jobs
				return plan, nil
			}
		}
	}
	return Decode[Plan](data)
}

// listAt returns the jobs that some JSON begins with.
func (r *PlanReader) listAt(data []byte) (list jobList, isList bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if at := slices.IndexFunc(r.recent, func(known jobList) bool { return bytes.HasPrefix(data, known.text) }); at >= 0 {
		list = r.recent[at]
		r.recent = slices.Delete(r.recent, at, at+1)
	} else {
		decoder := jsontext.NewDecoder(bytes.NewBuffer(data), asStandard)
		if json.UnmarshalDecode(decoder, &list.jobs, asStandard) != nil || len(list.jobs) == 0 {
			return list, false
		}
		list = jobList{slices.Clone(data[:decoder.InputOffset()]), slices.Clone(list.jobs)}
	}
	r.recent = slices.Insert(r.recent[:min(len(r.recent), recentJobLists-1)], 0, list)
	return list, true
}
