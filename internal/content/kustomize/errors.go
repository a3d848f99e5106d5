package kustomize

import (
	"regexp"
	"strings"
)

// minSecretLength keeps a value such as "1" from being cut out of every message.
const minSecretLength = 4

// quotations are the places where Kustomize's errors repeat a patch, a configuration or an object. Tests pin them.
var quotations = []*regexp.Regexp{
	regexp.MustCompile("(?s) with config: `.*`"),
	regexp.MustCompile("(?s) ?`.*`"),
	regexp.MustCompile(` ?\[patch: "(?:[^"\\]|\\.)*"\]`),
	regexp.MustCompile(`(?s)(?:map\[|[{\n]).*`),
}

// withoutContent shortens an error of Kustomize's to what holds no user's data. secrets have the form key=value.
func withoutContent(message string, secrets []string) string {
	message = strings.ReplaceAll(message, "errors:\n", "errors:")
	for _, secret := range secrets {
		if _, value, found := strings.Cut(secret, "="); found {
			secret = value
		}
		secret = strings.Trim(secret, `"' `)
		if len(secret) >= minSecretLength {
			message = strings.ReplaceAll(message, secret, "***")
		}
	}
	for _, quotation := range quotations {
		message = quotation.ReplaceAllString(message, "")
	}
	return strings.TrimRight(message, ": ")
}
