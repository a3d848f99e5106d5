package query

import (
	"bytes"
	"encoding/json"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// mostMentions keeps the causes from making a finding too large.
const mostMentions = 1000

// mentions has, for each cluster that a management classifier names, an object that holds the cluster's name as a key
// or a value. A script does not say what has moved it, so that is the best guess at a cause. One in the cluster's own
// namespace goes first.
func (p *pool) mentions(places []place, clusters []api.Key) []wire.Found {
	// Naming a Secret would tell what it holds.
	if p.secrets > 0 || len(clusters) == 0 || len(clusters) > mostMentions {
		return nil
	}
	byName := map[string][]int{}
	for i, cluster := range clusters {
		byName[cluster.Name] = append(byName[cluster.Name], i)
	}
	causes := make([]wire.Found, len(clusters))
	for _, at := range places {
		tokens := json.NewDecoder(bytes.NewReader(p.picked[at].JSON))
		for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
			text, _ := token.(string)
			for _, i := range byName[text] {
				if own := clusters[i].Namespace; causes[i].Name == "" || causes[i].Namespace != own && at.Namespace == own {
					causes[i] = p.query.identify(at)
				}
			}
		}
	}
	return causes
}
