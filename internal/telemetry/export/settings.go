package export

import (
	"fmt"
	"net/url"
	"strings"
)

// protocol is a value of OTEL_EXPORTER_OTLP_PROTOCOL.
type protocol string

const (
	off          protocol = ""
	overGRPC     protocol = "grpc"
	overHTTP     protocol = "http/protobuf"
	overHTTPJSON protocol = "http/json"
)

// choose reads the variables that Go's SDK leaves to its caller, and refuses what the SDK would silently misread.
func choose(getenv func(string) string) (protocol, error) {
	first := func(names ...string) (name, value string) {
		for _, name := range names {
			if value := strings.TrimSpace(getenv(name)); value != "" {
				return name, value
			}
		}
		return "", ""
	}
	_, disabled := first("OTEL_SDK_DISABLED")
	_, exporter := first("OTEL_TRACES_EXPORTER")
	variable, endpoint := first("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
	if endpoint == "" || strings.EqualFold(disabled, "true") || strings.EqualFold(exporter, "none") {
		return off, nil
	}
	if exporter != "" && !strings.EqualFold(exporter, "otlp") {
		return off, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; use otlp or none", exporter)
	}
	// The value is not repeated, since it may hold a password.
	if u, err := url.Parse(endpoint); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return off, fmt.Errorf("%s must be a URL that begins with http:// or https://, for gRPC too", variable)
	}
	switch variable, value := first("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"); protocol(value) {
	case "":
		return overHTTP, nil
	case overGRPC, overHTTP, overHTTPJSON:
		return protocol(value), nil
	default:
		return off, fmt.Errorf("%s is %q; use %s, %s or %s", variable, value, overHTTP, overHTTPJSON, overGRPC)
	}
}
