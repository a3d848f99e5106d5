package wire

import (
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Tokens lists the stored tokens, for those who check credentials and have no other use for the changes.
type Tokens struct {
	Items map[contract.Sender]api.TokenSpec `json:"items,omitempty"`
}
