package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// noun is what an argument names, such as a profile, which may be of several kinds.
type noun struct {
	word  string
	kinds []api.Kind
}

var (
	aProfile = noun{"profile", []api.Kind{api.KindClusterProfile, api.KindProfile}}
	aCluster = noun{"cluster", []api.Kind{api.KindCluster, api.KindCAPICluster}}
	aGroup   = noun{"group", []api.Kind{api.KindClusterGroup}}
)

// find turns an argument into the key of an object that exists. The argument is NAME, NAMESPACE/NAME, KIND/NAME or
// KIND/NAMESPACE/NAME. With no namespace given, a name that only one namespace has is found there.
func (n noun) find(ctx context.Context, c *client.Client, argument string, namespace namespaceFlag) (api.Key, error) {
	readings := n.parse(argument)
	if readings == nil {
		return api.Key{}, fmt.Errorf("%q names no %s; write NAME, NAMESPACE/NAME, KIND/NAME or KIND/NAMESPACE/NAME", argument, n.word)
	}
	names, err := client.Ask(ctx, c, contract.AskNames, contract.NamesQuery{Kinds: n.kinds, Name: readings[0].Name})
	if err != nil {
		return api.Key{}, err
	}
	found := choose(readings, string(namespace), names.Exact)
	switch len(found) {
	case 0:
		return api.Key{}, fmt.Errorf("%s %q not found%s", n.word, argument, suggestion(names))
	case 1:
		return found[0], nil
	default:
		return api.Key{}, fmt.Errorf("%q names more than one %s; write one of %s", argument, n.word, fullNames(found))
	}
}

// parse returns the keys that an argument may mean, with empty parts for what it does not say. There can be two:
// "profile/web" is the name web in the namespace "profile", or else the Profile web.
func (n noun) parse(argument string) (readings []api.Key) {
	parts := strings.Split(argument, "/")
	if len(parts) > 3 || slices.Contains(parts, "") {
		return nil
	}
	key := api.Key{Name: parts[len(parts)-1]}
	if len(parts) > 1 {
		key.Namespace = parts[len(parts)-2]
	}
	if len(parts) < 3 {
		readings = append(readings, key)
	}
	if kind, known := n.kindOf(parts[0]); len(parts) > 1 && known {
		key.Kind = kind
		if len(parts) == 2 {
			key.Namespace = ""
		}
		readings = append(readings, key)
	}
	return readings
}

func (n noun) kindOf(word string) (api.Kind, bool) {
	// Cluster API's kind, as keys spell it, differs from the short name of a SveltosCluster only by its capital.
	if slices.Contains(n.kinds, api.Kind(word)) {
		return api.Kind(word), true
	}
	r, err := findResource(word)
	return r.kind, err == nil && slices.Contains(n.kinds, r.kind)
}

// choose returns the keys that fit the first reading that any key fits. It prefers those in the namespace that was
// asked for, then the cluster-scoped ones and those in "default", and takes other namespaces only if none was asked for.
func choose(readings []api.Key, namespace string, keys []api.Key) []api.Key {
	for _, reading := range readings {
		var elsewhere, here, byDefault []api.Key
		for _, key := range keys {
			switch {
			case reading.Kind != "" && key.Kind != reading.Kind, reading.Namespace != "" && key.Namespace != reading.Namespace:
			case reading.Namespace != "", key.Namespace == namespace:
				here = append(here, key)
			case key.Namespace == "", namespace == "" && key.Namespace == metav1.NamespaceDefault:
				byDefault = append(byDefault, key)
			case namespace == "":
				elsewhere = append(elsewhere, key)
			}
		}
		for _, found := range [][]api.Key{here, byDefault, elsewhere} {
			if found != nil {
				return found
			}
		}
	}
	return nil
}

func suggestion(names contract.Names) string {
	near := slices.Concat(names.Exact, names.Similar)
	if len(near) == 0 {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", displayName(near[0]))
}

func fullNames(keys []api.Key) string {
	const most = 5
	var words []string
	for _, key := range keys[:min(len(keys), most)] {
		words = append(words, string(key.Kind)+"/"+key.Path())
	}
	if len(keys) > most {
		words = append(words, "…")
	}
	return strings.Join(words, ", ")
}

// displayName is the short form of a key, which find reads back.
func displayName(key api.Key) string {
	if key.Namespace == metav1.NamespaceDefault && key.Kind != api.KindProfile {
		return oneLine(key.Name)
	}
	return oneLine(key.Path())
}

// displayNames names the first few keys of a total, and counts the rest.
func displayNames(keys []api.Key, total, most int) string {
	names := make([]string, min(len(keys), most))
	for i := range names {
		names[i] = displayName(keys[i])
	}
	if total > len(names) {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), total-len(names))
	}
	return strings.Join(names, ", ")
}

// notFoundNear is notFound with the nearest name, if the server knows one.
func notFoundNear(ctx context.Context, c *client.Client, key api.Key) error {
	names, _ := client.Ask(ctx, c, contract.AskNames, contract.NamesQuery{Kinds: []api.Kind{key.Kind}, Name: key.Name})
	for _, near := range slices.Concat(names.Exact, names.Similar) {
		switch {
		case near.Namespace != key.Namespace && key.Namespace != "":
			return fmt.Errorf("%w; did you mean %q, with -n %s?", notFound(key), near.Name, near.Namespace)
		case near.Name != key.Name:
			return fmt.Errorf("%w; did you mean %q?", notFound(key), near.Name)
		}
	}
	return notFound(key)
}
