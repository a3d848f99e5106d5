package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// namespaceFlag is -n.
type namespaceFlag string

func (n *namespaceFlag) register(cmd *cobra.Command) {
	cmd.Flags().StringVarP((*string)(n), "namespace", "n", "", `namespace (default "default")`)
}

func (n *namespaceFlag) registerOptional(cmd *cobra.Command) {
	cmd.Flags().StringVarP((*string)(n), "namespace", "n", "", "namespace, for a name that several have")
}

func (n *namespaceFlag) name() string { return cmp.Or(string(*n), metav1.NamespaceDefault) }

// durationFlag is a duration with a lower bound.
type durationFlag struct {
	value *time.Duration
	least time.Duration
}

func addDuration(cmd *cobra.Command, into *time.Duration, name string, preset, least time.Duration, usage string) {
	*into = preset
	cmd.Flags().Var(durationFlag{into, least}, name, usage)
}

func (d durationFlag) Set(text string) error {
	value, err := time.ParseDuration(text)
	switch {
	case err != nil:
		return errors.New("write a duration such as 90s, 5m or 1h30m")
	case value < d.least:
		return fmt.Errorf("it must be at least %s", d.least)
	}
	*d.value = value
	return nil
}

func (d durationFlag) String() string { return d.value.String() }
func (durationFlag) Type() string     { return "duration" }

func checkSelector(selector string) error {
	if _, err := labels.Parse(selector); err != nil {
		return fmt.Errorf("-l %q is not a label selector: %w", selector, err)
	}
	return nil
}
