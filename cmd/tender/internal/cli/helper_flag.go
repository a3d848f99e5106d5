package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/services/planner"
)

func addCredentialHelpers(cmd *cobra.Command, helpers *[]planner.Helper) {
	cmd.Flags().Var((*helperList)(helpers), "credential-helper",
		`planner: a Docker credential helper and the registries that it is for, as in "name=gcr registry=gcr.io/acme"; may be repeated`)
}

// helperList takes several helpers with commas between them too, as a variable must give them.
type helperList []planner.Helper

func (l *helperList) Set(value string) error {
	for text := range strings.SplitSeq(value, ",") {
		helper, err := planner.ParseHelper(text)
		if err != nil {
			return err
		}
		*l = append(*l, helper)
	}
	return nil
}

func (*helperList) String() string { return "" }
func (*helperList) Type() string   { return "value" }
