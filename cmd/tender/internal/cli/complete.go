package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tenderfleet/tender/cmd/tender/internal/host"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// completionTimeout is how long a server that does not answer may hold the shell.
const completionTimeout = 2 * time.Second

// suggester returns what may follow the arguments. The shell drops the words that do not begin as typed.
type suggester func(cmd *cobra.Command, args []string, typed string) []string

// completing reads the environment's variables first, since cobra runs no PersistentPreRunE for a completion.
func (a *app) completing(suggest suggester) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (words []string, _ cobra.ShellCompDirective) {
		if a.readSettings(cmd, args) == nil {
			words = suggest(cmd, args, typed)
		}
		return words, cobra.ShellCompDirectiveNoFileComp
	}
}

func oneOf(words ...string) suggester {
	return func(*cobra.Command, []string, string) []string { return words }
}

// addCompletions covers a command and those below it. What it does not know, the shell completes as a file's name.
func (a *app) addCompletions(cmd *cobra.Command) {
	for _, each := range cmd.Commands() {
		a.addCompletions(each)
	}
	if suggest := a.argumentSuggester(cmd); suggest != nil {
		cmd.ValidArgsFunction = a.completing(suggest)
	}
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if suggest := a.flagSuggester(flag); suggest != nil {
			// It fails only for a flag that has a completion already.
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, a.completing(suggest))
		}
	})
}

func (a *app) argumentSuggester(cmd *cobra.Command) suggester {
	switch cmd.Name() {
	case "get", "delete":
		return a.suggestTargets
	case "label", "annotate":
		return func(cmd *cobra.Command, args []string, typed string) []string {
			if len(args) > 1 {
				return nil
			}
			return a.suggestTargets(cmd, args, typed)
		}
	case "status":
		return a.suggestSubject
	case "explain", "history":
		return a.orPromotion(a.suggestNouns(aProfile, aCluster))
	case "promote", "abort":
		return a.suggestNouns(aPromotion)
	case "retry":
		return a.orPromotion(a.suggestScope)
	case "rollback":
		return a.suggestNouns(aProfile)
	case "graph":
		return a.suggestNouns(aCluster)
	case "approve", "redeploy", "pause", "resume":
		return a.suggestScope
	case "revoke":
		return func(cmd *cobra.Command, _ []string, typed string) []string {
			return a.suggestTargets(cmd, []string{"tokens"}, typed)
		}
	case "add", "create", "releases":
		return oneOf()
	}
	if cmd.ValidArgs == nil && cmd.ValidateArgs([]string{"one"}) != nil {
		return oneOf()
	}
	return nil
}

func (a *app) flagSuggester(flag *pflag.Flag) suggester {
	switch flag.Name {
	case "output":
		// Each command's own formats are those that its help names.
		return oneOf(slices.DeleteFunc(append([]string{"tree", "mermaid", "dot", "markdown"}, formatNames...), func(name string) bool {
			return !slices.Contains(strings.Fields(strings.ReplaceAll(flag.Usage, ",", "")), name)
		})...)
	case "role":
		return oneOf(string(api.RoleAdmin), string(api.RoleViewer), string(api.RoleReviewer), string(api.RolePublisher))
	case "log-level":
		return oneOf("debug", "info", "warn", "error")
	case "log-format":
		return oneOf("text", "json")
	case "services":
		return oneOf(host.Names()...)
	case "namespace":
		return a.suggestNamespaces
	case "context":
		return suggestContexts
	}
	return nil
}

// suggestTargets offers kinds and then their names, in both of kubectl's forms.
func (a *app) suggestTargets(cmd *cobra.Command, args []string, typed string) (words []string) {
	kind, _, joined := strings.Cut(typed, "/")
	prefix := kind + "/"
	switch {
	case joined:
	case len(args) == 0:
		return suggestKinds(typed)
	default:
		kind, prefix = args[0], ""
	}
	r, err := findResource(kind)
	if err != nil {
		return nil
	}
	namespace := namespaceOf(cmd)
	for _, key := range a.storedKeys(cmd, target{resource: r}.key(namespace.name()).Namespace, r.kind) {
		words = append(words, prefix+key.Name)
	}
	return words
}

// suggestKinds offers each kind once, under the first of its names that fits.
func suggestKinds(typed string) (words []string) {
	for _, r := range resources() {
		if at := slices.IndexFunc(r.names, func(name string) bool { return strings.HasPrefix(name, typed) }); at >= 0 {
			words = append(words, r.names[at])
		}
	}
	return words
}

// suggestNouns offers names for arguments that are of these nouns, in order.
func (a *app) suggestNouns(nouns ...noun) suggester {
	return func(cmd *cobra.Command, args []string, _ string) (words []string) {
		if len(args) >= len(nouns) {
			return nil
		}
		namespace := string(namespaceOf(cmd))
		for _, key := range a.storedKeys(cmd, "", nouns[len(args)].kinds...) {
			switch {
			case namespace == "":
				words = append(words, displayName(key))
			case key.Namespace == namespace, key.Namespace == "":
				words = append(words, key.Name)
			}
		}
		return words
	}
}

// orPromotion adds the form `promotion NAME`. It offers the word only to a fleet that has a promotion.
func (a *app) orPromotion(others suggester) suggester {
	return func(cmd *cobra.Command, args []string, typed string) []string {
		switch {
		case len(args) > 0 && args[0] == aPromotion.word:
			return a.suggestNouns(aPromotion)(cmd, args[1:], typed)
		case len(args) > 0:
			return others(cmd, args, typed)
		}
		words := others(cmd, args, typed)
		if len(words) > 0 && len(a.storedKeys(cmd, "", api.KindClusterPromotion)) > 0 {
			words = append(words, aPromotion.word)
		}
		return words
	}
}

func (a *app) suggestSubject(cmd *cobra.Command, args []string, typed string) []string {
	if len(args) == 0 {
		return []string{aProfile.word, aCluster.word, aGroup.word, aPromotion.word, aFleetSync.word}
	}
	for _, n := range subjects() {
		if _, known := n.kindOf(args[0]); known {
			return a.suggestNouns(n)(cmd, args[1:], typed)
		}
	}
	return nil
}

func (a *app) suggestScope(cmd *cobra.Command, args []string, typed string) []string {
	switch {
	case len(args) == 0:
		return append(a.suggestNouns(aProfile)(cmd, args, typed), aProfile.word, aCluster.word)
	case args[0] == aProfile.word:
		return a.suggestNouns(aProfile)(cmd, args[1:], typed)
	}
	return a.suggestNouns(aCluster)(cmd, args[1:], typed)
}

// suggestNamespaces looks at the objects, since a namespace needs no Namespace to be in use.
func (a *app) suggestNamespaces(cmd *cobra.Command, _ []string, _ string) (words []string) {
	for _, key := range a.storedKeys(cmd, "", api.KindCluster, api.KindCAPICluster, api.KindProfile, api.KindConfigMap) {
		words = append(words, key.Namespace)
	}
	slices.Sort(words)
	return slices.Compact(words)
}

func suggestContexts(cmd *cobra.Command, _ []string, _ string) []string {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	if flag := cmd.Flag("kubeconfig"); flag != nil {
		rules.ExplicitPath = flag.Value.String()
	}
	config, err := rules.Load()
	if err != nil {
		return nil
	}
	return slices.Sorted(maps.Keys(config.Contexts))
}

func namespaceOf(cmd *cobra.Command) namespaceFlag {
	if flag := cmd.Flag("namespace"); flag != nil {
		return namespaceFlag(flag.Value.String())
	}
	return ""
}

// storedKeys lists the objects of one namespace or all. A shell has no place for errors, so on any it has nothing to offer.
func (a *app) storedKeys(cmd *cobra.Command, namespace string, kinds ...api.Kind) []api.Key {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	// Connecting takes no context, so a goroutine that hangs there is abandoned. The process ends right afterwards.
	listed := make(chan []api.Key, 1)
	go func() {
		var all []api.Key
		_ = a.withClient(func(c *client.Client) error {
			for _, kind := range kinds {
				keys, err := listKeys(ctx, c, contract.ListQuery{Kind: kind, Namespace: namespace, Brief: true})
				if err != nil {
					return err
				}
				all = append(all, keys...)
			}
			return nil
		})
		listed <- all
	}()
	select {
	case keys := <-listed:
		return keys
	case <-ctx.Done():
		return nil
	}
}
