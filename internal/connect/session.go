package connect

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"strings"
)

// Session returns the token that `tender login` has stored for a gateway, or "".
func (h Home) Session(server string) (string, error) { return h.read(sessionFile(server)) }

// SetSession stores a token that only this user can read, and that is sent only to this gateway.
func (h Home) SetSession(server, token string) error {
	if err := h.Create(); err != nil {
		return err
	}
	return h.write(sessionFile(server), token)
}

// ForgetSession removes that token.
func (h Home) ForgetSession(server string) error {
	if err := os.Remove(h.Path(sessionFile(server))); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// sessionFile differs with the scheme, the host, the port and the path.
func sessionFile(server string) string {
	server = strings.TrimRight(strings.TrimSpace(server), "/")
	if address, err := url.Parse(server); err == nil {
		address.Host = strings.ToLower(address.Host)
		server = address.String()
	}
	return "session-" + fingerprint([]byte(server))[:32]
}
