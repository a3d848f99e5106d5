package fleet

import (
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Reveal is Explain with the texts that only an admin may see. Nothing else reads them.
func (f *Fleet) Reveal(query contract.ExplanationQuery) (contract.Revelation, error) {
	explanation, err := f.Explain(query)
	revelation := contract.Revelation{Explanation: explanation}
	if err != nil || len(explanation.Units) == 0 {
		return revelation, err
	}
	m := f.clusters[query.Cluster]
	at, _ := f.position(m, query.Profile)
	for _, u := range m.assessor.Pairs()[at].Units {
		if text := withheld(&u); text != "" {
			revelation.Withheld = append(revelation.Withheld, contract.WithheldText{Unit: u.ID, Text: text})
		}
	}
	return revelation, nil
}

func withheld(u *progress.Unit) string {
	switch {
	case u.Spec != nil && u.Spec.Hold != nil:
		return u.Spec.Hold.Withheld
	case u.Current():
		return u.Outcome.Withheld
	}
	return ""
}
