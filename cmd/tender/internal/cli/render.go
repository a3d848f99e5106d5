package cli

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/deployer"
	"github.com/tenderfleet/tender/services/planner"
)

// renderFlags are those of `tender render`.
type renderFlags struct {
	files                                                fileFlags
	clusterNames, labels, profiles, sources, apiVersions []string
	kubeVersion, outputDir                               string
	timeout                                              time.Duration
}

func (a *app) renderCommand() *cobra.Command {
	flags := renderFlags{files: fileFlags{recursive: true, skipsStrays: true}}
	cmd := &cobra.Command{
		Use:   "render -f FILE|DIR|-",
		Short: "Print what clusters would get, with no server and no cluster",
		Long: "Print as YAML what clusters would get from the documents, with Secrets masked. It fetches charts and sources itself, and needs no server and no cluster. " +
			"With neither --cluster nor --label it renders every cluster in the files.",
		Example: "  tender render -f fleet/ --cluster prod\n" +
			"  tender render -f fleet/ --label env=prod --kube-version 1.33 --source fleet=.\n" +
			"  tender render -f fleet/ --output-dir rendered/",
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.render(cmd, &flags) },
	}
	flags.files.register(cmd)
	cmd.Flags().StringSliceVar(&flags.clusterNames, "cluster", nil, "a cluster in the files or, with --label, the [NAMESPACE/]NAME of one that is not; may be repeated")
	cmd.Flags().StringSliceVar(&flags.labels, "label", nil, "KEY=VALUE of a cluster that is not in the files, or to add to those of --cluster; may be repeated")
	cmd.Flags().StringVar(&flags.kubeVersion, "kube-version", "", "the clusters' version (default: their label "+api.LabelKubernetesVersion+", or "+defaultKubeVersion+")")
	cmd.Flags().StringSliceVar(&flags.apiVersions, "api-versions", nil, "GROUP/VERSION[/KIND] that the clusters serve and no profile brings; may be repeated")
	cmd.Flags().StringSliceVar(&flags.profiles, "profile", nil, "show only this profile or promotion; may be repeated")
	cmd.Flags().StringArrayVar(&flags.sources, "source", nil, "[NAMESPACE/]NAME=DIR: read a GitRepository or OCIRepository from a folder, or with no DIR fetch it; may be repeated")
	cmd.Flags().StringVar(&flags.outputDir, "output-dir", "", "write a folder for each cluster here, and print nothing")
	addDuration(cmd, &flags.timeout, "timeout", time.Minute, time.Millisecond, "how long the fetch of one source may take")
	return cmd
}

func (a *app) render(cmd *cobra.Command, flags *renderFlags) error {
	decryption := &flags.files.decryption
	decryption.maySkip = true
	decryption.withoutKey = "templates get stand-ins for its Secrets' values, and the values, patches and manifests in those Secrets are left out"
	admitted, err := flags.files.admit(cmd)
	if err != nil {
		return err
	}
	report := &renderReport{}
	input, err := newRenderInput(flags, admitted, report)
	if err != nil {
		return err
	}
	input.fleet.Keys = decryption.ring()
	input.fleet.OnMasked = func(file string, reason error) {
		report.warn(remark{message: decryption.warning(fmt.Errorf("%s %w", file, reason), "stand-ins take the place of its encrypted values")})
	}
	planned, err := planner.PlanOffline(cmd.Context(), input.fleet, input.clusters)
	if err != nil {
		return err
	}
	rendered, err := renderClusters(cmd.Context(), input, planned)
	if err != nil {
		return err
	}
	report.addPlans(input, planned, rendered)
	if flags.outputDir != "" {
		err = writeRendered(flags.outputDir, input, rendered)
	} else {
		err = printRendered(a.stdout, rendered)
	}
	return errors.Join(err, report.print(a.stderr))
}

// renderedCluster is the units of one cluster that are to be shown.
type renderedCluster struct {
	key   api.Key
	units []renderedUnit
}

// renderedUnit has its objects as text alone, which takes far less memory.
type renderedUnit struct {
	deployer.RenderedUnit
	text []byte
}

// renderClusters renders the profiles that are not shown too, since their CRDs and their tiers bear on the others.
func renderClusters(ctx context.Context, input *renderInput, planned *planner.OfflinePlans) ([]renderedCluster, error) {
	renderer, err := deployer.NewOfflineRenderer(planned.Content, input.apiVersions)
	if err != nil {
		return nil, fmt.Errorf("--api-versions %w", err)
	}
	rendered := make([]renderedCluster, len(planned.Clusters))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, cluster := range planned.Clusters {
		group.Go(func() error {
			units, err := renderer.Render(ctx, cluster.Plan, input.fleet.Versions[cluster.Cluster])
			rendered[i].key = cluster.Cluster
			for _, unit := range slices.DeleteFunc(units, func(unit deployer.RenderedUnit) bool { return !input.shows(unit.Profile) }) {
				rendered[i].units = append(rendered[i].units, encodeUnit(cluster.Cluster, unit))
			}
			return err
		})
	}
	return rendered, group.Wait()
}
