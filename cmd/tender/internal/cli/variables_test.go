package cli

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// A flag that a second command takes shares its variable, unless it is in perCommand or namesakes. This has each such
// flag decided on: it must mean the same everywhere, and be harmless in a command that it was not exported for.
func TestAVariableHasOneMeaning(t *testing.T) {
	const forServices = "run up"
	want := map[string]string{
		"TENDER_NAMESPACE": "annotate, apply, approve, cluster add, delete, explain, follow, get, get releases, graph, history, label, pause, plan, redeploy, render, resume, retry, rollback, status, validate",
		"TENDER_OUTPUT":    "audit, events, explain, get, get releases, get resources, graph, history, plan, preflight, status, token list, validate, workers",
		"TENDER_RECURSIVE": "apply, delete, plan, render, validate",

		"TENDER_WAIT":             "abort, annotate, apply, approve, cluster add, delete, follow, label, promote, redeploy, retry, rollback",
		"TENDER_SKIP_UNREACHABLE": "abort, annotate, apply, approve, cluster add, delete, follow, label, promote, redeploy, retry, rollback, wait",
		"TENDER_TIMEOUT":          "abort, annotate, apply, approve, cluster add, delete, follow, label, preflight, promote, redeploy, retry, rollback, wait",
		"TENDER_IGNORE_NOT_FOUND": "delete, get",
		"TENDER_ALL_NAMESPACES":   "get, get releases, get resources",
		"TENDER_NO_HEADERS":       "get, get releases, get resources",

		"TENDER_PASSPHRASE_FILE": "backup, restore",
		"TENDER_STORE_KEY":       "agent, backup, restore, rotate store-key, up",
		"TENDER_STORE_KEY_FILE":  "agent, backup, restore, rotate store-key, up",

		// An agent is a worker for one cluster.
		"TENDER_CONCURRENCY":           "agent, run, up",
		"TENDER_PROBE_INTERVAL":        "agent, run, up",
		"TENDER_RETRY_BASE":            "agent, run, up",
		"TENDER_SHUTDOWN_GRACE":        "agent, run, up",
		"TENDER_LOG_FORMAT":            "agent, run, up",
		"TENDER_LOG_LEVEL":             "agent, run, up",
		"TENDER_AGENT_ALLOW_PLAINTEXT": "agent, cluster add",

		// A preflight is to see what the bridge and the workers would.
		"TENDER_MANAGEMENT_KUBECONFIG":       "preflight, run, up",
		"TENDER_ALLOW_EXEC":                  "preflight, run, up",
		"TENDER_CAPI_ONBOARD_ANNOTATION":     "preflight, run, up",
		"TENDER_CLUSTER_SELECTOR":            "preflight, run, up",
		"TENDER_REGISTER_MANAGEMENT_CLUSTER": "preflight, run, up",
	}
	root := new(app).rootCommand()
	readers, flagOf := map[string][]string{}, map[string]string{passphraseVariable: "no flag"}
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) { flagOf[variableOf(root, flag.Name)] = "every command's --" + flag.Name })
	for _, cmd := range documented(root) {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			variable := variableOf(cmd, flag.Name)
			if other, taken := flagOf[variable]; taken && other != flag.Name {
				t.Errorf("%s is the variable of %s, and of %s --%s", variable, other, cmd.CommandPath(), flag.Name)
			}
			flagOf[variable] = flag.Name
			readers[variable] = append(readers[variable], strings.TrimPrefix(cmd.CommandPath(), "tender "))
		})
	}
	for _, variable := range slices.Sorted(maps.Keys(readers)) {
		commands := readers[variable]
		if want[variable] == "" && (len(commands) == 1 || strings.Join(commands, " ") == forServices) {
			continue
		}
		if got := strings.Join(commands, ", "); got != want[variable] {
			t.Errorf("%s is read by %q, want %q", variable, got, want[variable])
		}
	}
}

func TestAVariableReachesOnlyItsOwnFlag(t *testing.T) {
	for variable, value := range map[string]string{
		"TENDER_KUBECONFIG": "prod.yaml", "TENDER_NAMESPACE": "shop", "TENDER_TIMEOUT": "7s",
		"TENDER_YES": "true", "TENDER_PRUNE": "true", "TENDER_ALL": "true", "TENDER_SELECTOR": "a=b",
		"TENDER_APPLY_YES": "true", "TENDER_GET_SELECTOR": "c=d", "TENDER_CLUSTER_ADD_YES": "true",
	} {
		t.Setenv(variable, value)
	}
	for flag, want := range map[string]string{
		"cluster add --kubeconfig": "prod.yaml", "up --kubeconfig": "", "preflight --kubeconfig": "",
		"get --namespace": "shop", "run --namespace": "",
		"wait --timeout": "7s", "restore --timeout": "1h0m0s",
		"apply --yes": "true", "cluster add --yes": "true", "delete --yes": "false", "approve --yes": "false",
		"apply --prune": "false", "delete --all": "false", "get --selector": "c=d", "delete --selector": "",
	} {
		command, name, _ := strings.Cut(flag, " --")
		cmd, _, err := new(app).rootCommand().Find(strings.Fields(command))
		if err == nil {
			err = readVariables(cmd)
		}
		if err != nil {
			t.Fatal(err)
		}
		if got := cmd.Flag(name).Value.String(); got != want {
			t.Errorf("%s is %q, want %q", flag, got, want)
		}
	}
}
