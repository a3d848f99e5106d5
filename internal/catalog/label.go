package catalog

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenderfleet/tender/internal/wire"
)

var notInLabel = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// LabelValue makes a label value of any text, with - for /. Text that is too long or has other
// characters keeps its start, and ends in a hash of the whole.
func LabelValue(text string) string {
	const hashLength = 10
	value := strings.ReplaceAll(text, "/", "-")
	if len(value) <= validation.LabelValueMaxLength && !notInLabel.MatchString(value) && strings.Trim(value, "-_.") == value {
		return value
	}
	value = notInLabel.ReplaceAllString(value, "-")
	start := strings.Trim(value[:min(len(value), validation.LabelValueMaxLength-hashLength-1)], "-_.")
	return strings.TrimPrefix(start+"-", "-") + string(wire.Sum([]byte(text))[:hashLength])
}
