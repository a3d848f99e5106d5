// Package cli is the tender command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/connect"
)

// exitInterrupted is what a shell reports for a command that SIGINT ended.
const exitInterrupted = 130

// app is one run of the command.
type app struct {
	stdin io.Reader
	// stdout and stderr let no control character through. Only the live progress writes to rawStdout.
	stdout, stderr io.Writer
	rawStdout      io.Writer
	connection     connect.Options
	// server is the gateway's URL, even where commands go to NATS.
	server string
}

// Main runs the command and returns its exit code.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: escapingWriter{stdout}, stderr: escapingWriter{stderr}, rawStdout: stdout}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...))
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil, errors.Is(err, errDryRun):
		return 0
	case errors.Is(err, errDiffers):
		return 1
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		fmt.Fprintln(a.stderr, "interrupted")
		return exitInterrupted
	default:
		fmt.Fprintln(a.stderr, "error:", strings.TrimSpace(err.Error()))
		if cmd != nil && cmd.Name() == previewCommandName {
			return exitPreviewFailed
		}
		return 1
	}
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "tender",
		Short: "Keep add-ons deployed on a fleet of Kubernetes clusters",
		Long: "Tender keeps Helm charts, manifests and Kustomize trees deployed on every cluster that a profile selects.\n\n" +
			"Each flag has a variable: --nats-token is TENDER_NATS_TOKEN, unless the help names another in brackets. The flag wins.",
		Example: "  tender up\n" +
			"  tender cluster add prod --kubeconfig prod.yaml --label env=prod\n" +
			"  tender apply -f profiles/ --wait\n" +
			"  tender get units -A",
		Version:           buildVersion(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: a.readSettings,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate(versionLine())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	flags := root.PersistentFlags()
	flags.StringVar(&a.connection.Home, "home", "", "folder of the embedded store and its token (default: tender in the user's state directory)")
	flags.StringVar(&a.connection.Server, "server", "", "URL of a gateway, through which commands then go in place of NATS")
	flags.StringVar(&a.connection.Bearer, "token", "", "token for the gateway or for NATS, as made by tender token create")
	flags.StringVar(&a.connection.CA, "ca", "", "file of the CA that signed the certificate of the gateway, or of NATS")
	flags.StringVar(&a.connection.URL, "nats", "", "URL of a NATS server, or several separated by commas, in place of the embedded one")
	flags.StringVar(&a.connection.Credentials, "nats-creds", "", "NATS credentials file")
	flags.StringVar(&a.connection.Token, "nats-token", "", "NATS token")
	flags.StringVar(&a.connection.TLSCA, "nats-ca", "", "file of the CA that signed the NATS server's certificate")
	flags.StringVar(&a.connection.TLSCert, "nats-cert", "", "client certificate file for NATS")
	flags.StringVar(&a.connection.TLSKey, "nats-key", "", "client key file for NATS")
	root.AddCommand(
		a.upCommand(), a.runCommand(), a.agentCommand(), a.clusterCommand(), a.applyCommand(), a.deleteCommand(),
		a.metadataCommand(labelling), a.metadataCommand(annotating),
		a.getCommand(), a.waitCommand(), a.workersCommand(), a.validateCommand(), a.renderCommand(), a.preflightCommand(), a.versionCommand(),
		a.previewCommand(), a.approveCommand(), a.historyCommand(), a.rollbackCommand(), a.retryCommand(), a.redeployCommand(), a.pauseCommand(), a.resumeCommand(),
		a.promoteCommand(), a.abortCommand(), a.followCommand(),
		a.statusCommand(), a.explainCommand(), a.graphCommand(),
		a.loginCommand(), a.logoutCommand(), a.auditCommand(),
		a.tokenCommand(), a.eventsCommand(), a.sinkCommand(), a.backupCommand(), a.restoreCommand(), a.rotateCommand(),
	)
	a.traceChanges(root)
	a.addCompletions(root)
	addCompletionCommand(root)
	documentVariables(root)
	return root
}

// addCompletionCommand adds cobra's command, and makes it refuse an unknown shell. Cobra would print its help, which the
// shell would then evaluate.
func addCompletionCommand(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	// The line above has added it.
	cmd, _, _ := root.Find([]string{"completion"})
	cmd.Use = "completion (bash | zsh | fish | powershell)"
	cmd.Short = "Print a shell's script for completing commands, flags, kinds and names"
	cmd.Long = cmd.Short + ". `tender completion SHELL --help` says how to load it."
	cmd.Args = arguments(0, 0)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
}

// withClient connects for as long as use runs.
func (a *app) withClient(use func(*client.Client) error) error {
	c, err := client.Dial(a.connection)
	if err != nil {
		return err
	}
	defer c.Close()
	return use(c)
}

// readSettings fills the flags from the variables. A flag that names NATS wins over a variable that names a gateway.
func (a *app) readSettings(cmd *cobra.Command, _ []string) error {
	flags := cmd.Flags()
	if flags.Changed("server") && flags.Changed("nats") {
		return errors.New("give --server or --nats, not both")
	}
	err := readVariables(cmd)
	a.server = a.connection.Server
	if !flags.Changed("server") && (flags.Changed("nats") || flags.Changed("home")) {
		a.connection.Server = ""
	}
	return err
}

// arguments checks the number of arguments, and shows the usage if it is wrong. A negative most means no limit.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		usage := cmd.Parent().CommandPath() + " " + cmd.Use
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing; usage: %s", usage)
		case most >= 0 && len(args) > most:
			return fmt.Errorf("unexpected argument %q; usage: %s", args[most], usage)
		}
		return nil
	}
}

// release is set by the linker, in deploy/dist and the Dockerfile.
var release string

// buildVersion falls back on what Go records: the module's version under `go install`, or the commit of a checkout.
func buildVersion() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func versionLine() string {
	return fmt.Sprintf("tender %s %s %s/%s\n", buildVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  arguments(0, 0),
		Run:   func(*cobra.Command, []string) { fmt.Fprint(a.stdout, versionLine()) },
	}
}
