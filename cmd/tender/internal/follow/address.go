package follow

import (
	"errors"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// The entries of a repository's Secret.
const (
	UsernameKey   = "username"
	PasswordKey   = "password"
	IdentityKey   = "identity"
	KnownHostsKey = "known_hosts"
	CAKey         = "ca.crt"
)

// scpForm is how Git hosts print an address for SSH: git@host:path.
var scpForm = regexp.MustCompile(`^([\w.-]+@[\w.-]+):/?([^/].*)$`)

// SetURL takes an address as a Git host or a registry shows it. A login in it moves to the credentials, which viewers
// cannot read, and a registry's tag to Tag.
func (r *Request) SetURL(text string) error {
	address, err := url.Parse(scpForm.ReplaceAllString(text, "ssh://$1/$2"))
	// The error would quote a password.
	if err != nil || address.Host == "" || !slices.Contains([]string{"https", "http", "ssh", "oci"}, address.Scheme) {
		return errors.New("the URL must be such as https://HOST/PATH, git@HOST:PATH, ssh://git@HOST/PATH or oci://HOST/PATH")
	}
	if path, tag, tagged := strings.Cut(address.Path, ":"); tagged && address.Scheme == "oci" {
		if strings.Contains(path, "@") || r.Tag != "" || r.SemVer != "" {
			return errors.New("name one tag, in the URL or with --tag; a digest never changes, so it cannot be followed")
		}
		address.Path, r.Tag = path, tag
	}
	if login := address.User; login != nil && address.Scheme != "ssh" {
		found := map[string][]byte{UsernameKey: []byte(login.Username())}
		if password, has := login.Password(); has {
			found[PasswordKey] = []byte(password)
		}
		r.Credentials, address.User = mergeCredentials(found, r.Credentials), nil
	}
	r.URL = address
	return nil
}

// mergeCredentials lays new entries over old ones. A token that comes with no user gets one, which the hosts ignore.
func mergeCredentials(old, added map[string][]byte) map[string][]byte {
	merged := map[string][]byte{}
	maps.Copy(merged, old)
	// The password of an old SSH key is its passphrase.
	if added[IdentityKey] != nil {
		delete(merged, PasswordKey)
	}
	maps.Copy(merged, added)
	if merged[PasswordKey] != nil && merged[UsernameKey] == nil && merged[IdentityKey] == nil {
		merged[UsernameKey] = []byte("git")
	}
	return merged
}
