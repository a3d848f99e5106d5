package apply

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/content/patch"
	"github.com/tenderfleet/tender/internal/engine/kube"
)

// An obstacle is a part of a live object that is not wanted, and is invalid beside what is: the default rollingUpdate
// beside type Recreate, or a port that was renumbered by hand beside the wanted port of that name.

// causesOf lists the causes of an error of the API server that are about a field.
func causesOf(err error) []metav1.StatusCause {
	var status apierrors.APIStatus
	if !errors.As(err, &status) || status.Status().Details == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(status.Status().Details.Causes), func(cause metav1.StatusCause) bool { return cause.Field == "" })
}

// obstacles returns the sets of JSON pointers whose removal from a merged object may cure a refusal, the likeliest first.
// Those are the refused fields that are not wanted, or else each unwanted neighbour of a refused field.
func obstacles(merged, wanted map[string]any, causes []metav1.StatusCause) (choices [][]string) {
	var refused []string
	for _, cause := range causes {
		steps := strings.FieldsFunc(cause.Field, func(r rune) bool { return r == '.' || r == '[' || r == ']' })
		// What refers to something that is gone is its author's to mend.
		if len(steps) == 0 || steps[0] == "metadata" || steps[0] == "status" || cause.Type == metav1.CauseTypeFieldValueNotFound {
			continue
		}
		has, wants := depth(merged, steps), depth(wanted, steps)
		if has > wants && len(steps)-wants <= 2 {
			refused = append(refused, pointer(steps[:wants+1]))
		} else if wants >= len(steps)-1 {
			for _, neighbour := range unwantedBeside(merged, wanted, steps) {
				choices = append(choices, []string{neighbour})
			}
		}
	}
	if len(refused) > 0 {
		return [][]string{refused}
	}
	return choices
}

// unwantedBeside looks in the map that holds a field, and in the field itself: a refusal may name either.
func unwantedBeside(merged, wanted map[string]any, field []string) (pointers []string) {
	for _, steps := range [][]string{field, field[:len(field)-1]} {
		has, _ := descend(merged, steps).(map[string]any)
		wants, _ := descend(wanted, steps).(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(has)) {
			if _, isWanted := wants[key]; !isWanted && len(steps) > 0 {
				pointers = append(pointers, pointer(append(slices.Clone(steps), key)))
			}
		}
	}
	return pointers
}

// descend returns the value at a path, or nil.
func descend(value any, steps []string) any {
	for _, step := range steps {
		switch node := value.(type) {
		case map[string]any:
			value = node[step]
		case []any:
			i, err := strconv.Atoi(step)
			if err != nil || i < 0 || i >= len(node) {
				return nil
			}
			value = node[i]
		default:
			return nil
		}
	}
	return value
}

// depth counts the steps of a path that exist in an object.
func depth(object map[string]any, steps []string) (n int) {
	for n < len(steps) && descend(object, steps[:n+1]) != nil {
		n++
	}
	return n
}

func pointer(steps []string) (text string) {
	for _, step := range steps {
		text += "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(step)
	}
	return text
}

// without copies an object, but for what is at the pointers.
func without(o *kube.Object, pointers []string) *kube.Object {
	o = o.DeepCopy()
	patch.Keep(o, &kube.Object{}, pointers)
	return o
}
