package source

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/tenderfleet/tender/internal/content/document"
)

// credential picks what to show to the host of an address: a token, a password, the Docker config's entry, or what
// the address itself holds.
func (a Access) credential(address *url.URL) (auth.Credential, error) {
	switch {
	case a.identityToken:
		return auth.Credential{RefreshToken: a.Password}, nil
	case a.Token != "":
		return auth.Credential{AccessToken: strings.TrimSpace(a.Token)}, nil
	case a.Username != "", a.Password != "":
		return auth.Credential{Username: withoutLineEnd(a.Username), Password: withoutLineEnd(a.Password)}, nil
	case len(a.DockerConfig) > 0:
		return dockerCredential(a.DockerConfig, address.Host)
	}
	password, _ := address.User.Password()
	return auth.Credential{Username: address.User.Username(), Password: password}, nil
}

// withoutLineEnd drops the newline that a value gets from a file or from echo.
func withoutLineEnd(value string) string { return strings.TrimRight(value, "\r\n") }

func authorize(req *http.Request, c auth.Credential) {
	switch {
	case c.AccessToken != "":
		req.Header.Set("Authorization", "Bearer "+c.AccessToken)
	case c.Username != "", c.Password != "":
		req.SetBasicAuth(c.Username, c.Password)
	}
}

type dockerEntry struct {
	Username      string `json:"username"`
	Password      string `json:"password"`
	Auth          string `json:"auth"`
	IdentityToken string `json:"identitytoken"`
	RegistryToken string `json:"registrytoken"`
}

// dockerCredential reads only the entries of a config. It runs no credential helper.
func dockerCredential(data []byte, host string) (auth.Credential, error) {
	var config struct {
		Auths map[string]dockerEntry `json:"auths"`
	}
	text, err := document.Text(data)
	if err != nil || json.Unmarshal([]byte(text), &config) != nil {
		return auth.Credential{}, errors.New("the Docker config is not JSON with a map named auths")
	}
	for _, name := range slices.Sorted(maps.Keys(config.Auths)) {
		if dockerHost(name) == dockerHost(host) {
			return config.Auths[name].credential(host)
		}
	}
	return auth.Credential{}, fmt.Errorf("the Docker config has no entry for %s", host)
}

func (e dockerEntry) credential(host string) (auth.Credential, error) {
	c := auth.Credential{Username: e.Username, Password: e.Password, RefreshToken: e.IdentityToken, AccessToken: e.RegistryToken}
	if e.Auth == "" {
		return c, nil
	}
	decoded, err := base64.StdEncoding.DecodeString(e.Auth)
	username, password, found := strings.Cut(string(decoded), ":")
	if err != nil || !found {
		return auth.Credential{}, fmt.Errorf("the Docker config's auth for %s is not user:password in base64", host)
	}
	c.Username, c.Password = username, withoutLineEnd(password)
	return c, nil
}

// dockerHost reduces the many ways in which configs name a registry to one.
func dockerHost(name string) string {
	if _, rest, found := strings.Cut(name, "://"); found {
		name = rest
	}
	name, _, _ = strings.Cut(strings.ToLower(name), "/")
	if name == "index.docker.io" || name == "registry-1.docker.io" {
		return "docker.io"
	}
	return strings.TrimSuffix(name, ":443")
}
