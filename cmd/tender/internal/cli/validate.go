package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/content/lint"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func (a *app) validateCommand() *cobra.Command {
	files := fileFlags{skipsStrays: true}
	var output format
	cmd := &cobra.Command{
		Use:   "validate -f FILE|DIR|-",
		Short: "Check documents as apply would, with no server",
		Long: "Check documents as apply would, with no server. It also refuses what apply only warns of: templates, YAML, patches, Lua and CEL that do not parse, " +
			"in profiles and in the ConfigMaps and Secrets that they refer to. It renders nothing and cannot see stored objects, so it misses a fault in one, or a cycle that runs through one.",
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			files.decryption.withoutKey = "its values and its MAC are not checked"
			// What -o prints may go on to an apply that prunes.
			files.decryption.maySkip, files.skipsStrays = output.tabular(), output.tabular()
			admitted, err := files.admit(cmd)
			if err != nil {
				return err
			}
			if problems := lint.Check(admitted); len(problems) > 0 {
				return listProblems(problems)
			}
			items := make([]item, len(admitted))
			for i, each := range admitted {
				items[i] = item{key: api.KeyOf(each.Object), json: wire.Canonical(each.Object)}
			}
			if !output.tabular() {
				return output.printList(a.stdout, items)
			}
			for _, each := range admitted {
				verdict := "is valid"
				if api.IsMasked(each.Object) {
					verdict = "is valid, as far as it can be read without its key"
				}
				fmt.Fprintln(a.stdout, shortName(api.KeyOf(each.Object)), verdict)
			}
			return nil
		},
	}
	files.register(cmd)
	output.register(cmd, "print the objects as Tender reads them: json, yaml or name")
	return cmd
}
