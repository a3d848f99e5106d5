package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// perCommand are the flags that choose what a command acts on, or lift or add a safeguard. Each command has a variable of its
// own for them, so that one which was exported for `get` or `apply` cannot widen a `delete`.
var perCommand = []string{
	"all", "branch", "delete", "dry-run", "filename", "force", "overwrite", "path", "prune", "replace", "revision", "selector", "semver", "tag", "tenant", "yes",
}

// renamedVariables are for flags that mean something else on one command than on the others. Each gets its own variable.
var renamedVariables = map[string]string{
	"up --kubeconfig":               "management-kubeconfig",
	"run --kubeconfig":              "management-kubeconfig",
	"preflight --kubeconfig":        "management-kubeconfig",
	"agent --kubeconfig":            "agent-kubeconfig",
	"agent --http":                  "agent-http",
	"agent --allow-plaintext":       "agent-allow-plaintext",
	"cluster add --allow-plaintext": "agent-allow-plaintext",
	"cluster add --image":           "agent-image",
	"up --namespace":                "worker-namespace",
	"run --namespace":               "worker-namespace",
	"follow --grant-kinds":          "follow-grant-kinds",
	"follow --grant-labels":         "follow-grant-labels",
	"follow --grant-namespaces":     "follow-grant-namespaces",
	"render --label":                "render-label",
	"render --source":               "render-source",
	"render --timeout":              "render-timeout",
	"audit --namespace":             "audit-namespace",
	"audit --since":                 "audit-since",
	"audit --until":                 "audit-until",
	"audit --limit":                 "audit-limit",
	"backup --timeout":              "backup-timeout",
	"history --diff":                "history-diff",
	"history --from":                "history-from",
	"history --to":                  "history-to",
	"get releases --cluster":        "get-releases-cluster",
	"get resources --cluster":       "get-resources-cluster",
	"get resources --full":          "get-resources-full",
	"get resources --namespace":     "get-resources-namespace",
	"get resources --reveal":        "get-resources-reveal",
	"restore --timeout":             "restore-timeout",
}

func variableNamed(stem string) string {
	return "TENDER_" + strings.ToUpper(strings.NewReplacer("-", "_", " ", "_").Replace(stem))
}

func variableOf(cmd *cobra.Command, flag string) string {
	command := strings.TrimPrefix(cmd.CommandPath(), "tender ")
	if slices.Contains(perCommand, flag) {
		return variableNamed(command + " " + flag)
	}
	return variableNamed(cmp.Or(renamedVariables[command+" --"+flag], flag))
}

// documentVariables has the help name each variable that does not follow from its flag's name.
func documentVariables(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if variable := variableOf(cmd, flag.Name); variable != variableNamed(flag.Name) {
			flag.Usage += " [" + variable + "]"
		}
	})
	for _, child := range cmd.Commands() {
		documentVariables(child)
	}
}

// readVariables fills the flags that the command line left out. An empty variable counts as none.
func readVariables(cmd *cobra.Command) (err error) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		variable := variableOf(cmd, flag.Name)
		value := os.Getenv(variable)
		if flag.Changed || value == "" || flag.Name == "help" || flag.Name == "version" {
			return
		}
		if invalid := flag.Value.Set(value); invalid != nil {
			err = errors.Join(err, fmt.Errorf("%s is not a valid --%s: %w", variable, flag.Name, invalid))
		}
	})
	return err
}

// given reports whether the command line or a variable set the flag.
func given(cmd *cobra.Command, flag string) bool {
	return cmd.Flags().Changed(flag) || os.Getenv(variableOf(cmd, flag)) != ""
}
