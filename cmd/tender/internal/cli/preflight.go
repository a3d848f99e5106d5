package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/cmd/tender/internal/preflight"
	"github.com/tenderfleet/tender/pkg/api"
)

func (a *app) preflightCommand() *cobra.Command {
	var config preflight.Config
	var output format
	cmd := &cobra.Command{
		Use:   "preflight --kubeconfig FILE",
		Short: "Rehearse a takeover from Sveltos, and write nothing",
		Long: "Say what Tender would refuse, fail at and write if it took over a management cluster now. " +
			"It needs no running Tender, and Sveltos may go on running.",
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case config.Bridge.Kubeconfig == "":
				return errors.New("name the management cluster with --kubeconfig")
			case output == formatName:
				return errors.New("preflight has no -o name; use json or yaml")
			}
			findings, err := preflight.Run(cmd.Context(), config)
			if err != nil {
				return err
			}
			if output.tabular() {
				printFindings(a.stdout, findings)
			} else {
				err = output.printValue(a.stdout, findings)
			}
			if err == nil && !findings.Clear() {
				return fmt.Errorf("not clear for a takeover: %s, %s, %s, %s", count(len(findings.Refusals), "refusal"),
					count(len(findings.Unserved), "unserved kind"), count(len(findings.Unreachable), "unreachable cluster"), count(len(findings.Failures), "failure"))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&config.Bridge.Kubeconfig, "kubeconfig", "", "the management cluster")
	cmd.Flags().StringVar(&config.Bridge.ClusterSelector, "cluster-selector", "", "rehearse only the clusters with these labels")
	cmd.Flags().StringVar(&config.Bridge.OnboardAnnotation, "capi-onboard-annotation", "", "rehearse only the Cluster API Clusters that have this annotation")
	cmd.Flags().BoolVar(&config.Bridge.Register, "register-management-cluster", true, "rehearse with the management cluster as the target mgmt/mgmt")
	cmd.Flags().StringSliceVar(&config.AllowExec, "allow-exec", nil, "a credential plugin that the clusters' kubeconfigs may run; may be repeated")
	addDuration(cmd, &config.Timeout, "timeout", 5*time.Minute, time.Second, "how long to wait for all the reports")
	output.register(cmd, "json or yaml")
	return cmd
}

func printFindings(w io.Writer, f *preflight.Findings) {
	var unserved []preflight.Finding
	for _, kind := range f.Unserved {
		unserved = append(unserved, preflight.Finding{Subject: kind.Kind, Message: strings.Join(kind.Objects, ", ")})
	}
	for _, section := range []struct {
		title    string
		findings []preflight.Finding
	}{
		{"Refused", f.Refusals}, {"Kinds that Tender does not serve", unserved}, {"Unreachable", f.Unreachable},
		{"Would fail", f.Failures}, {"Conflicts", f.Conflicts}, {"Would write", f.Writes}, {"Notes", f.Notes},
	} {
		if len(section.findings) == 0 {
			continue
		}
		fmt.Fprintln(w, section.title+":")
		for _, finding := range section.findings {
			fmt.Fprintln(w, "  "+findingText(finding))
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintf(w, "Rehearsed %s: %s would follow; %s and %s would only get Tender's marks.\n",
		count(f.Clusters, "cluster"), count(len(f.Writes), "write"), count(f.Adopted.Objects, "object"), count(f.Adopted.Releases, "release"))
}

// findingText is one line, with a diff indented below it.
func findingText(f preflight.Finding) string {
	var place []string
	if f.Cluster != (api.Key{}) {
		place = append(place, "cluster "+f.Cluster.Path())
	}
	if f.Profile != (api.Key{}) {
		place = append(place, f.Profile.String())
	}
	message, diff := f.Message, ""
	if f.Action != "" && strings.Contains(message, "\n") {
		message, diff = "", strings.ReplaceAll("\n"+strings.TrimRight(message, "\n"), "\n", "\n      ")
	}
	return oneLine(joinSome(": ", strings.Join(place, ", "), joinSome(" ", string(f.Action), f.Subject), message)) + diff
}
