package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func variableOf(flag string) string {
	return "TENDER_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// readVariables fills the flags that the command line left out. An empty variable counts as none.
func readVariables(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		value := os.Getenv(variableOf(flag.Name))
		if flag.Changed || value == "" || flag.Name == "help" || flag.Name == "version" {
			return
		}
		if invalid := flag.Value.Set(value); invalid != nil {
			err = errors.Join(err, fmt.Errorf("%s is not a valid --%s: %w", variableOf(flag.Name), flag.Name, invalid))
		}
	})
	return err
}

// given reports whether the command line or a variable set the flag.
func given(cmd *cobra.Command, flag string) bool {
	return cmd.Flags().Changed(flag) || os.Getenv(variableOf(flag)) != ""
}

// namespaceFlag is -n.
type namespaceFlag string

func (n *namespaceFlag) register(cmd *cobra.Command) {
	cmd.Flags().StringVarP((*string)(n), "namespace", "n", "", `namespace (default "default")`)
}

func (n *namespaceFlag) name() string { return cmp.Or(string(*n), metav1.NamespaceDefault) }

// durationFlag is a duration that refuses values below its least.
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
