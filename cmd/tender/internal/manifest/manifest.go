// Package manifest writes what a cluster needs to run its agent.
package manifest

import (
	_ "embed"
	"encoding/pem"
	"errors"
	"io"
	"text/template"

	"github.com/tenderfleet/tender/internal/agentkey"
	"github.com/tenderfleet/tender/internal/wire"
)

//go:embed agent.yaml
var agentYAML string

var agentTemplate = template.Must(template.New("agent").Funcs(template.FuncMap{
	"quote": func(text string) string { return string(wire.Canonical(text)) },
}).Parse(agentYAML))

// Agent is what differs between two manifests.
type Agent struct {
	Namespace, Image string
	// Server is the gateway's URL. CA may be empty.
	Server, CA     string
	AllowPlaintext bool
	Token          agentkey.Token
}

// Write prints the manifest as YAML.
func (a Agent) Write(to io.Writer) error { return agentTemplate.Execute(to, a) }

// Certificates leaves out all else in a PEM file, such as a private key.
func Certificates(file []byte) (string, error) {
	var certificates []byte
	for block, rest := pem.Decode(file); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	if certificates == nil {
		return "", errors.New("it has no certificate in PEM")
	}
	return string(certificates), nil
}
