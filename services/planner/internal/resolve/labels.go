package resolve

import (
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Label says what viewers are shown of a source that some result was made from.
func (r *Resolver) Label(id api.Digest) wire.SourceLabel { return r.labels[SourceKey(id)] }

// label names the source alike whatever its version or ref.
func (w Want) label() wire.SourceLabel {
	label := wire.SourceLabel{Confidential: w.Confidential}
	switch {
	case w.Pack != nil:
	case w.Request.Chart != nil:
		label.Name = "chart " + w.Chart.Name + " from " + w.Chart.Repository
	case w.Confidential:
		label.Name = "a source at " + redact.Hidden
	case w.Owner != api.Key{}:
		label.Name = w.Owner.String()
	default:
		label.Name = withoutSecrets(addressOf(w.Request))
	}
	return label
}
