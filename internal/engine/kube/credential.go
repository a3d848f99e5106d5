package kube

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tenderfleet/tender/pkg/api"
)

// shortestToken is the least that an API server issues.
const shortestToken = 10 * time.Minute

// Lifetime is when a credential began and ends. Both are zero if it does not say.
type Lifetime struct{ Issued, Expiry time.Time }

type claims struct {
	Subject string `json:"sub"`
	Issued  int64  `json:"iat"`
	Expiry  int64  `json:"exp"`
}

// Lifetime is that of the token or client certificate in use.
func (c *Client) Lifetime() Lifetime {
	to := c.target.Load()
	if to == nil {
		return Lifetime{}
	}
	return to.lifetime
}

func lifetimeOf(config *rest.Config) Lifetime {
	if token := claimsOf(config.BearerToken); token.Expiry != 0 {
		return Lifetime{time.Unix(token.Issued, 0).UTC(), time.Unix(token.Expiry, 0).UTC()}
	}
	if block, _ := pem.Decode(config.CertData); block != nil {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			return Lifetime{certificate.NotBefore.UTC(), certificate.NotAfter.UTC()}
		}
	}
	return Lifetime{}
}

// claimsOf returns nothing for a token that is no JWT.
func claimsOf(token string) (c claims) {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &c)
	}
	return c
}

// Renew asks the cluster for a new token, and returns the kubeconfig with that as its only credential.
func (c *Client) Renew(ctx context.Context, kubeconfig []byte, option api.TokenRenewal) ([]byte, error) {
	file, err := load(kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig %w", err)
	}
	current := file.Contexts[file.CurrentContext]
	namespace, name := option.SANamespace, option.SAName
	if user := file.AuthInfos[current.AuthInfo]; user != nil {
		if own, ok := strings.CutPrefix(claimsOf(user.Token).Subject, "system:serviceaccount:"); ok {
			ownNamespace, ownName, _ := strings.Cut(own, ":")
			namespace, name = cmp.Or(namespace, ownNamespace), cmp.Or(name, ownName)
		}
	}
	if namespace == "" || name == "" {
		return nil, errors.New("the kubeconfig is not a ServiceAccount's, so saNamespace and saName must name one")
	}
	life := max(cmp.Or(option.TokenDuration.Duration, option.RenewTokenRequestInterval.Duration+30*time.Minute), shortestToken)
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(life.Seconds()))}}
	issued, err := c.core().ServiceAccounts(namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("ask for a token of ServiceAccount %s/%s: %w", namespace, name, err)
	}
	current.AuthInfo = name
	file.AuthInfos = map[string]*clientcmdapi.AuthInfo{name: {Token: issued.Status.Token}}
	return clientcmd.Write(*file)
}
