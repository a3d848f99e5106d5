// Package push checks that a webhook comes from a Git host which knows the shared secret.
package push

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ErrNotSigned means that the request does not prove that its sender knows the secret.
var ErrNotSigned = errors.New("the signature is missing or wrong")

// clockTolerance is how far a signed timestamp may be from now.
const clockTolerance = 5 * time.Minute

// Verify takes GitHub's signature, GitLab's signature, or GitLab's plain token. It keeps none of the body, so a stranger's
// request costs no memory. Any error but ErrNotSigned is the body's.
func Verify(header http.Header, body io.Reader, secret string, now time.Time) error {
	switch {
	case secret == "":
		return ErrNotSigned
	case header.Get("X-Hub-Signature-256") != "":
		return verifyGitHub(header, body, secret)
	// GitLab sends both of its forms if both are set up, and the secret may be that of either.
	case hmac.Equal([]byte(header.Get("X-Gitlab-Token")), []byte(secret)):
		return nil
	default:
		return verifyGitLab(header, body, secret, now)
	}
}

func verifyGitHub(header http.Header, body io.Reader, secret string) error {
	sum, err := sign([]byte(secret), body)
	if err != nil {
		return err
	}
	return match([]string{header.Get("X-Hub-Signature-256")}, "sha256="+hex.EncodeToString(sum))
}

// verifyGitLab follows https://www.standardwebhooks.com, as GitLab's signing tokens do.
func verifyGitLab(header http.Header, body io.Reader, secret string, now time.Time) error {
	encoded, isSigningToken := strings.CutPrefix(secret, "whsec_")
	key, keyErr := base64.StdEncoding.DecodeString(encoded)
	timestamp := header.Get("Webhook-Timestamp")
	seconds, timeErr := strconv.ParseInt(timestamp, 10, 64)
	if !isSigningToken || keyErr != nil || len(key) == 0 || timeErr != nil || now.Sub(time.Unix(seconds, 0)).Abs() > clockTolerance {
		return ErrNotSigned
	}
	sum, err := sign(key, io.MultiReader(strings.NewReader(header.Get("Webhook-Id")+"."+timestamp+"."), body))
	if err != nil {
		return err
	}
	return match(strings.Fields(header.Get("Webhook-Signature")), "v1,"+base64.StdEncoding.EncodeToString(sum))
}

func sign(key []byte, text io.Reader) ([]byte, error) {
	mac := hmac.New(sha256.New, key)
	_, err := io.Copy(mac, text)
	return mac.Sum(nil), err
}

func match(given []string, wanted string) error {
	if slices.ContainsFunc(given, func(signature string) bool { return hmac.Equal([]byte(signature), []byte(wanted)) }) {
		return nil
	}
	return ErrNotSigned
}
