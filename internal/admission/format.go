package admission

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// The checks of a format pass an empty value. Use required for a field that must be there.

func (r *review) required(at *field.Path, value string) {
	if strings.TrimSpace(value) == "" {
		r.refuse(at, "is required")
	}
}

func isTemplate(value string) bool { return strings.Contains(value, "{{") }

// literal is for fields that Tender renders. It gives "" for a template, whose format shows only on a cluster.
func literal(value string) string {
	if isTemplate(value) {
		return ""
	}
	return value
}

func oneOf[S ~string](r *review, at *field.Path, value S, allowed ...S) {
	if value != "" && !slices.Contains(allowed, value) {
		r.refuse(at, "unknown value %q; %s", value, suggest(value, allowed))
	}
}

func (r *review) checkName(at *field.Path, name string) {
	if name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
		r.refuse(at, "%q is not a valid name; use at most 253 lower-case letters, digits, - and ., with a letter or digit at each end", name)
	}
}

func (r *review) checkNamespace(at *field.Path, name string) {
	if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		r.refuse(at, "%q is not a valid namespace; use at most 63 lower-case letters, digits and -, with a letter or digit at each end", name)
	}
}

// checkObjectName checks the name and namespace of a reference, which may both be templates.
func (r *review) checkObjectName(at *field.Path, namespace, name string) {
	r.required(at.Child("name"), name)
	r.checkName(at.Child("name"), literal(name))
	r.checkNamespace(at.Child("namespace"), literal(namespace))
}

func (r *review) checkSecretReference(at *field.Path, ref *corev1.SecretReference) {
	if ref != nil {
		r.checkObjectName(at, ref.Namespace, ref.Name)
	}
}

func (r *review) checkDataKey(at *field.Path, key string) {
	if key != "" && len(validation.IsConfigMapKey(key)) > 0 {
		r.refuse(at, "is not a valid data key; use at most 253 letters, digits, -, _ and .")
	}
}

func (r *review) checkLabelKey(at *field.Path, key string) {
	if len(validation.IsQualifiedName(key)) > 0 {
		r.refuse(at, "%q is not a valid key; use an optional DNS name and /, then at most 63 letters, digits, -, _ and ., with a letter or digit at each end", key)
	}
}

func (r *review) checkLabelValue(at *field.Path, value string) {
	if len(validation.IsValidLabelValue(value)) > 0 {
		r.refuse(at, "%q is not a valid label value; use at most 63 letters, digits, -, _ and ., with a letter or digit at each end", value)
	}
}

func (r *review) checkLabels(at *field.Path, labels map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		r.checkLabelKey(at.Key(key), key)
		r.checkLabelValue(at.Key(key), labels[key])
	}
}

// checkURL never quotes the address, which may hold a password.
func (r *review) checkURL(at *field.Path, address string, schemes ...string) {
	if address == "" {
		return
	}
	scheme, _, found := strings.Cut(address, "://")
	if !found || !slices.Contains(schemes, strings.ToLower(scheme)) {
		r.refuse(at, "must begin with %s://", strings.Join(schemes, ":// or "))
	} else if parsed, err := url.Parse(address); err != nil || parsed.Host == "" {
		r.refuse(at, "is not a valid URL with a host")
	}
}

// distinct refuses each item of a list whose identity an earlier item has. An empty identity is skipped.
func distinct[T any](r *review, at *field.Path, items []T, what string, identity func(T) string) {
	first := make(map[string]int, len(items))
	for i, item := range items {
		id := identity(item)
		if earlier, seen := first[id]; seen {
			r.refuse(at.Index(i), "has the same %s as %s", what, at.Index(earlier))
		} else if id != "" {
			first[id] = i
		}
	}
}
