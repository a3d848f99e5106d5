package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/services/planner"
)

func addTenantSources(cmd *cobra.Command, reach *planner.Reach) {
	cmd.Flags().Var(reachList{reach}, "tenant-sources",
		"planner: the hosts and networks where tenants' sources may be besides the public internet, as in git.corp.example,10.1.0.0/16; * allows all")
}

type reachList struct{ reach *planner.Reach }

func (l reachList) Set(value string) error {
	for place := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' }) {
		if err := l.reach.Open(place); err != nil {
			return err
		}
	}
	return nil
}

func (reachList) String() string { return "" }
func (reachList) Type() string   { return "value" }
