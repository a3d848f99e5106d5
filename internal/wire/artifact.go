package wire

import (
	"cmp"
	"net/url"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenderfleet/tender/pkg/api"
)

// ArtifactSubject is where the leading bridge answers an ArtifactQuery with the artifact's bytes.
const ArtifactSubject = "tender.artifact"

// ArtifactQuery asks for the artifact that Flux has published for a source.
type ArtifactQuery struct {
	Source api.Key `json:"source"`
	URL    string  `json:"url"`
}

// ServiceAddress is a file behind a Service of the management cluster.
type ServiceAddress struct {
	Namespace, Name, Port string
	// Path begins with a slash, and has no "..".
	Path string
}

// Serves reports whether the address is in the folder where Flux keeps a source's artifacts.
func (a ServiceAddress) Serves(source api.Key) bool {
	return strings.HasPrefix(a.Path, "/"+path.Join(strings.ToLower(string(source.Kind)), source.Namespace, source.Name)+"/")
}

// ServiceAddressOf reads a URL such as http://source-controller.flux-system.svc.cluster.local./a.tar.gz, under any
// cluster domain.
func ServiceAddressOf(address string) (_ ServiceAddress, isService bool) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" {
		return ServiceAddress{}, false
	}
	labels := strings.Split(strings.ToLower(u.Hostname()), ".")
	if len(labels) < 3 || labels[2] != "svc" || validation.IsDNS1123Label(labels[0]) != nil || validation.IsDNS1123Label(labels[1]) != nil {
		return ServiceAddress{}, false
	}
	return ServiceAddress{Name: labels[0], Namespace: labels[1], Port: cmp.Or(u.Port(), "80"), Path: path.Clean("/" + u.Path)}, true
}
