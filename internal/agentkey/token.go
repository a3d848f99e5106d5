// Package agentkey is how an agent proves who it is: join tokens, keys, and the judgement of a login. It does no I/O.
package agentkey

import (
	"crypto/rand"
	"errors"
	"regexp"
	"strings"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Token is a join token. It names its cluster, and its prefix lets scanners find one that has leaked.
type Token string

var tokenForm = regexp.MustCompile(`^tender_join_[a-z2-7]{26}_([a-z0-9-]{1,63})_([a-z0-9.-]{1,253})$`)

// NewToken makes a token for a SveltosCluster.
func NewToken(cluster api.Key) Token {
	return Token("tender_join_" + strings.ToLower(rand.Text()[:26]) + "_" + cluster.Namespace + "_" + cluster.Name)
}

// ParseToken drops what an editor adds to a file. An empty text is no token, and no error.
func ParseToken(text string) (Token, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	if text != "" && !tokenForm.MatchString(text) {
		return "", errors.New("this is no join token; `tender cluster add NAME --pull --print-token` makes one")
	}
	return Token(text), nil
}

// Cluster is the one that the token was made for. Anybody can make up a token, so this proves nothing.
func (t Token) Cluster() api.Key {
	parts := tokenForm.FindStringSubmatch(string(t))
	if parts == nil {
		return api.Key{}
	}
	return api.Key{Kind: api.KindCluster, Namespace: parts[1], Name: parts[2]}
}

// Sum is what the hub keeps of a token.
func (t Token) Sum() api.Digest { return wire.Sum([]byte(t)) }
