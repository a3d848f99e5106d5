// Package spec holds the documents that describe Tender to other systems. They are made from the Go types.
package spec

import _ "embed"

//go:generate go run ./generate

// OpenAPI describes the gateway.
//
//go:embed openapi.json
var OpenAPI []byte

// AsyncAPI describes the events, verdicts and notices on NATS.
//
//go:embed asyncapi.json
var AsyncAPI []byte
