package fields

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Required refuses a blank value. The checks of a format, such as Name, let an empty value pass.
func (c *Checker) Required(at *field.Path, value string) {
	if strings.TrimSpace(value) == "" {
		c.Refuse(at, "is required")
	}
}

// IsTemplate reports whether the value holds a template action.
func IsTemplate(value string) bool { return strings.Contains(value, "{{") }

// Literal is for fields that Tender renders. It gives "" for a template, whose result can be checked only when it is rendered.
func Literal(value string) string {
	if IsTemplate(value) {
		return ""
	}
	return value
}

// OneOf refuses a value that is neither empty nor allowed.
func OneOf[S ~string](c *Checker, at *field.Path, value S, allowed ...S) {
	if value != "" && !slices.Contains(allowed, value) {
		c.Refuse(at, "unknown value %q; %s", value, suggest(value, allowed))
	}
}

// Name checks the name of an object.
func (c *Checker) Name(at *field.Path, name string) {
	if name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
		c.Refuse(at, "%q is not a valid name; use at most 253 lower-case letters, digits, - and ., with a letter or digit at each end", name)
	}
}

// Namespace checks the name of a namespace.
func (c *Checker) Namespace(at *field.Path, name string) {
	if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		c.Refuse(at, "%q is not a valid namespace; use at most 63 lower-case letters, digits and -, with a letter or digit at each end", name)
	}
}

// ObjectName checks the name and namespace of a reference, which may both be templates.
func (c *Checker) ObjectName(at *field.Path, namespace, name string) {
	c.Required(at.Child("name"), name)
	c.Name(at.Child("name"), Literal(name))
	c.Namespace(at.Child("namespace"), Literal(namespace))
}

// SecretReference checks a reference, if there is one.
func (c *Checker) SecretReference(at *field.Path, ref *corev1.SecretReference) {
	if ref != nil {
		c.ObjectName(at, ref.Namespace, ref.Name)
	}
}

// DataKey checks a key of a ConfigMap or Secret.
func (c *Checker) DataKey(at *field.Path, key string) {
	if key != "" && len(validation.IsConfigMapKey(key)) > 0 {
		c.Refuse(at, "is not a valid data key; use at most 253 letters, digits, -, _ and .")
	}
}

// LabelKey checks the key of a label.
func (c *Checker) LabelKey(at *field.Path, key string) {
	if len(validation.IsQualifiedName(key)) > 0 {
		c.Refuse(at, "%q is not a valid key; use an optional DNS name and /, then at most 63 letters, digits, -, _ and ., with a letter or digit at each end", key)
	}
}

// LabelValue checks the value of a label.
func (c *Checker) LabelValue(at *field.Path, value string) {
	if len(validation.IsValidLabelValue(value)) > 0 {
		c.Refuse(at, "%q is not a valid label value; use at most 63 letters, digits, -, _ and ., with a letter or digit at each end", value)
	}
}

// Labels checks keys and values.
func (c *Checker) Labels(at *field.Path, labels map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		c.LabelKey(at.Key(key), key)
		c.LabelValue(at.Key(key), labels[key])
	}
}

// URL checks the scheme and the host. It never quotes the address, which may hold a password.
func (c *Checker) URL(at *field.Path, address string, schemes ...string) {
	if address == "" {
		return
	}
	scheme, _, found := strings.Cut(address, "://")
	if !found || !slices.Contains(schemes, strings.ToLower(scheme)) {
		c.Refuse(at, "must begin with %s://", strings.Join(schemes, ":// or "))
		return
	}
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" {
		c.Refuse(at, "is not a valid URL with a host")
	}
}

// Distinct refuses each item of a list whose identity an earlier item has. An empty identity is skipped.
func Distinct[T any](c *Checker, at *field.Path, items []T, what string, identity func(T) string) {
	first := make(map[string]int, len(items))
	for i, item := range items {
		id := identity(item)
		if earlier, seen := first[id]; seen {
			c.Refuse(at.Index(i), "has the same %s as %s", what, at.Index(earlier))
		} else if id != "" {
			first[id] = i
		}
	}
}

// Selector checks a label selector, if there is one.
func (c *Checker) Selector(at *field.Path, selector *metav1.LabelSelector) {
	if selector == nil {
		return
	}
	c.Labels(at.Child("matchLabels"), selector.MatchLabels)
	for i, expression := range selector.MatchExpressions {
		at := at.Child("matchExpressions").Index(i)
		c.LabelKey(at.Child("key"), expression.Key)
		c.Required(at.Child("operator"), string(expression.Operator))
		withValues := []metav1.LabelSelectorOperator{metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn}
		without := []metav1.LabelSelectorOperator{metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist}
		OneOf(c, at.Child("operator"), expression.Operator, slices.Concat(withValues, without)...)
		if len(expression.Values) == 0 && slices.Contains(withValues, expression.Operator) {
			c.Refuse(at.Child("values"), "is required with the operator %s", expression.Operator)
		}
		if len(expression.Values) > 0 && slices.Contains(without, expression.Operator) {
			c.Refuse(at.Child("values"), "must be empty with the operator %s", expression.Operator)
		}
		for j, value := range expression.Values {
			c.LabelValue(at.Child("values").Index(j), value)
		}
	}
}

// SelectorText checks a label selector that is written as a string.
func (c *Checker) SelectorText(at *field.Path, selector string) {
	if _, err := labels.Parse(selector); err != nil {
		c.Refuse(at, "is not a selector: %v", err)
	}
}

// Regexp checks a regular expression.
func (c *Checker) Regexp(at *field.Path, pattern string) {
	if _, err := regexp.Compile(pattern); err != nil {
		c.Refuse(at, "%v", err)
	}
}

// Annotations checks their keys and their total size.
func (c *Checker) Annotations(at *field.Path, annotations map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		c.LabelKey(at.Key(key), strings.ToLower(key))
	}
	if apivalidation.ValidateAnnotationsSize(annotations) != nil {
		c.Refuse(at, "must not exceed %d KiB", apivalidation.TotalAnnotationSizeLimitB>>10)
	}
}
