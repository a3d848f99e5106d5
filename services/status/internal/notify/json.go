package notify

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// sentTopic is a topic on its way between replicas.
type sentTopic struct {
	Kind                    contract.Type
	Profile                 api.Key
	Pattern                 []byte // A pattern must come back byte for byte, even if it is not UTF-8.
	Gone, Restored, Unknown bool
	Reason                  contract.HoldReason
}

// MarshalText lets a topic be the key of a map in JSON.
func (t topic) MarshalText() ([]byte, error) {
	return json.Marshal(sentTopic{t.kind, t.profile, []byte(t.pattern), t.gone, t.restored, t.unknown, t.reason})
}

// UnmarshalText undoes MarshalText.
func (t *topic) UnmarshalText(text []byte) error {
	var sent sentTopic
	err := json.Unmarshal(text, &sent)
	*t = topic{kind: sent.Kind, profile: sent.Profile, pattern: string(sent.Pattern), gone: sent.Gone, restored: sent.Restored, unknown: sent.Unknown, reason: sent.Reason}
	return err
}

// unitSet is a list in JSON.
type unitSet map[contract.ProfileUnit]bool

func (s unitSet) MarshalJSON() ([]byte, error) { return json.Marshal(slices.Collect(maps.Keys(s))) }

func (s *unitSet) UnmarshalJSON(data []byte) error {
	var units []contract.ProfileUnit
	err := json.Unmarshal(data, &units)
	*s = unitSet{}
	for _, unit := range units {
		(*s)[unit] = true
	}
	return err
}
