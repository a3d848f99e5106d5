package catalog

import (
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Token returns what the Token or the Session of a name may do, or nil if there is neither.
func (c *Catalog) Token(name contract.Sender) *api.TokenSpec {
	if token := Lookup[*api.Token](c, api.Key{Kind: api.KindToken, Name: string(name)}); token != nil {
		return &token.Spec
	}
	if session := Lookup[*api.Session](c, api.Key{Kind: api.KindSession, Name: string(name)}); session != nil {
		return &session.Spec
	}
	return nil
}
