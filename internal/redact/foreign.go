package redact

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// phrases are wordings of Helm, parsers, API servers and the network that say in what way something failed. A third
// party's text only chooses among them, so none of its own characters is passed on.
var phrases = []string{
	// Helm.
	"failed pre-install", "failed post-install", "pre-upgrade hooks failed", "post-upgrade hooks failed", "pre-delete", "post-delete",
	"has been uninstalled due to atomic being set", "has been rolled back due to atomic being set", "an error occurred while rolling back",
	"cannot re-use a name that is still in use", "another operation (install/upgrade/rollback) is in progress", "chart requires kubeVersion",
	// Templates and schemas.
	"nil pointer evaluating", "wrong type for value", "can't evaluate field", "map has no entry for key", "not defined", "wrong number of args",
	"error calling tpl", "error calling include", "error calling lookup", "incompatible types for comparison", "range can't iterate over",
	"missing property", "missing properties", "additional properties", "does not match pattern", "value must be one of", "minLength", "maxLength",
	"want string", "want integer", "want number", "want boolean", "want object", "want array",
	// YAML.
	"unknown anchor", "invalid map key", "did not find expected key", "did not find expected node content", "did not find expected '-' indicator",
	"did not find expected ',' or '}'", "did not find expected ',' or ']'", "did not find expected alphabetic or numeric character",
	"could not find expected ':'", "mapping values are not allowed in this context", "found character that cannot start any token",
	"found unexpected end of stream", "found unknown escape character", "cannot unmarshal",
	// API servers.
	"field is immutable", "field not declared in schema", "unknown field", "expected string", "expected numeric", "expected boolean",
	"expected map", "expected list", "duplicate entries", "illegal base64 data", "quantities must match the regular expression",
	"must be no more than 63", "must be no more than 253", "must be between 1 and 65535", "must be greater than or equal to 0",
	"a valid label must be an empty string or consist of alphanumeric characters", "a lowercase RFC 1123 subdomain", "a lowercase RFC 1123 label",
	"a DNS-1035 label", "a valid config key must consist of alphanumeric characters", "name part must consist of alphanumeric characters",
	"must be a valid IP address", "already allocated", "must be of type", "should match", "exceeded quota", "violates PodSecurity",
	"because it is being terminated", "the object has been modified", "updates to statefulset spec",
	"cannot get resource", "cannot list resource", "cannot create resource", "cannot patch resource", "cannot update resource", "cannot delete resource",
	"BackoffLimitExceeded", "DeadlineExceeded", "Progress deadline exceeded",
	// The network.
	"connection refused", "connection reset", "no such host", "i/o timeout", "context deadline exceeded", "context canceled", "unexpected EOF",
	"certificate signed by unknown authority", "no endpoints available",
}

// phrasesIn lists the phrases that a text has.
func phrasesIn(text string) string {
	found := slices.DeleteFunc(slices.Clone(phrases), func(phrase string) bool { return !strings.Contains(text, phrase) })
	return strings.Join(found, ", ")
}

// These match only at the start of a text, where the third party cannot yet be quoting the user's data.
var (
	templateFault = regexp.MustCompile(`^(?:(?:execution|parse) error at \([\w./-]+/templates/[\w./-]+(?::\d+)*\)|` +
		`template: [\w./-]+/templates/[\w./-]+(?::\d+)*|` +
		`YAML parse error on [\w./-]+/templates/[\w./-]+(?:: error converting YAML to JSON: yaml: line \d+)?)`)
	admissionFault = regexp.MustCompile(`^(?:admission webhook "[\w.-]+" denied the request|` +
		`Internal error occurred: failed calling webhook "[\w.-]+"|` +
		`ValidatingAdmissionPolicy '[\w.-]+'(?: with binding '[\w.-]+')? denied request)`)
	schemaFault = regexp.MustCompile(`^values don't meet the specifications of the schema`)
)

// These find the path of a field, which Known.path then checks.
var (
	schemaField = regexp.MustCompile(`- at '([^']+)'`)
	typedField  = regexp.MustCompile(`^failed to create typed patch object \(.*?\): (?:errors:\s+)?\.(\S+): `)
	pathPart    = regexp.MustCompile(`\[[^\]]*\]|[^./\[]+`)
	listIndex   = regexp.MustCompile(`^\[\d{1,3}\]$`)
)

// foreign is the public text of an error of unknown origin.
func (k Known) foreign(text string) string {
	return cmp.Or(joined(k.place(text), phrasesIn(text)), Hidden)
}

// place says where a fault of Helm's rendering is, or "".
func (k Known) place(text string) string {
	if !schemaFault.MatchString(text) {
		return templateFault.FindString(text)
	}
	return joined("values don't meet the chart's schema", k.schemaFields(text))
}

func (k Known) schemaFields(text string) string {
	var fields []string
	for _, match := range schemaField.FindAllStringSubmatch(text, mostFields) {
		fields = append(fields, k.path(match[1], false))
	}
	return strings.Join(fields, ", ")
}

const mostFields = 5

// causeWords are the API server's words for the types of a refusal's causes.
var causeWords = map[metav1.CauseType]string{
	metav1.CauseTypeFieldValueInvalid: "Invalid value", metav1.CauseTypeTypeInvalid: "Invalid value", metav1.CauseTypeFieldValueRequired: "Required value",
	metav1.CauseTypeFieldValueDuplicate: "Duplicate value", metav1.CauseTypeFieldValueNotSupported: "Unsupported value",
	metav1.CauseTypeFieldValueNotFound: "Not found", metav1.CauseTypeForbidden: "Forbidden", metav1.CauseTypeTooLong: "Too long", metav1.CauseTypeTooMany: "Too many",
}

// refusal is the public text of an API server's error. A webhook chooses all the text of its refusal, even the causes and
// the reason, so only its name is kept.
func (k Known) refusal(status metav1.Status) string {
	if who := admissionFault.FindString(status.Message); who != "" {
		return joined(who, phrasesIn(status.Message))
	}
	details := cmp.Or(status.Details, &metav1.StatusDetails{})
	// The kinds of Kubernetes itself put the keys of maps in brackets, so the rest of a path comes from their schema.
	builtIn := !strings.Contains(details.Group, ".") || strings.HasSuffix(details.Group, ".authorization.k8s.io")
	var causes []string
	for _, cause := range details.Causes[:min(len(details.Causes), mostFields)] {
		if who := admissionFault.FindString(cause.Message); who != "" {
			return who
		}
		if words := causeWords[cause.Type]; words != "" {
			causes = append(causes, joined(k.path(cause.Field, builtIn), words, phrasesIn(cause.Message)))
		}
	}
	if causes != nil {
		return strings.Join(causes, "; ")
	}
	if match := typedField.FindStringSubmatch(status.Message); match != nil {
		return joined(k.path(match[1], false), cmp.Or(phrasesIn(status.Message), "Invalid value"))
	}
	return joined("the API server answered "+cmp.Or(http.StatusText(int(status.Code)), "with an error"), phrasesIn(status.Message))
}

// path hides the parts of a field's path that may be keys made from a Secret.
func (k Known) path(field string, ofSchema bool) string {
	return pathPart.ReplaceAllStringFunc(field, func(part string) string {
		key, bracketed := strings.CutPrefix(part, "[")
		switch {
		case listIndex.MatchString(part), k.Keys[strings.TrimSuffix(key, "]")]:
			return part
		case bracketed:
			return "[" + Hidden + "]"
		case ofSchema && fieldName.MatchString(part), slices.Contains(commonFields, part):
			return part
		}
		return Hidden
	})
}

var (
	fieldName    = regexp.MustCompile(`^[a-z][A-Za-z0-9]*$`)
	commonFields = []string{"metadata", "name", "namespace", "labels", "annotations", "spec", "data", "stringData"}
)
