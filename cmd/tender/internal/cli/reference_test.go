package cli

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

//go:generate go test -run TestTheReferenceIsCurrent -update

var update = flag.Bool("update", false, "write the reference anew")

const referenceFile = "../../../../docs/cli.md"

const referenceHead = `# The command line

<!-- Written by "go generate ./cmd/tender/internal/cli" from the commands' help. -->

- Every flag has a variable: ~--nats-token~ is ~TENDER_NATS_TOKEN~, and ~-n~ is ~TENDER_NAMESPACE~. The flag wins, and an empty variable counts as none.
  Any other name stands in brackets. A flag that chooses objects or lifts a safeguard has a variable for each command, such as ~TENDER_APPLY_YES~.
- The exit code is 0 for success, 1 for any error or a wait that ran out, and 130 for an interrupted command; ~plan~ has [its own](steering.md#plan).
  ~up~, ~run~ and ~get -w~ exit with 0 on SIGINT or SIGTERM; a second signal ends the process at once.
- Control characters in any output are spelt out, as in ~\u001b~, so text from a cluster or a file cannot steer a terminal. JSON and YAML keep their exact values.
- [Concepts](concepts.md) explains files, names and ~--wait~, and [operations](operations.md#connecting) how a command finds Tender.
`

func TestTheReferenceIsCurrent(t *testing.T) {
	want := reference(new(app).rootCommand())
	if *update {
		if err := os.WriteFile(referenceFile, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(referenceFile); err != nil {
		t.Fatal(err)
	} else if string(got) != want {
		t.Error("docs/cli.md is stale; run go generate ./cmd/tender/internal/cli")
	}
}

func reference(root *cobra.Command) string {
	commands := documented(root)
	var page strings.Builder
	page.WriteString(strings.ReplaceAll(referenceHead, "~", "`") + "\n| Command | Does |\n|---|---|\n")
	for _, cmd := range commands {
		fmt.Fprintf(&page, "| [`%s`](#%s) | %s |\n", strings.TrimPrefix(cmd.CommandPath(), "tender "), anchorOf(cmd), markdown(cmd.Short))
	}
	page.WriteString("\n## Flags of every command\n" + flagTable(flagRows(root)))
	for i, cmd := range commands {
		fmt.Fprintf(&page, "\n## %s\n\n`%s %s`\n\n%s\n", cmd.CommandPath(), cmd.Parent().CommandPath(), cmd.Use, markdown(cmp.Or(cmd.Long, cmd.Short+".")))
		if cmd.Example != "" {
			fmt.Fprintf(&page, "\n```sh%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
		}
		page.WriteString(flagsOf(cmd, commands[:i]))
	}
	return page.String()
}

// documented leaves out the commands that only group others, and cobra's one for each shell.
func documented(parent *cobra.Command) (commands []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		isGroup := cmd.HasSubCommands() && cmd.Name() != "completion"
		// A group with flags of its own, such as get, is a command too.
		if cmd.IsAvailableCommand() && (!isGroup || cmd.HasAvailableLocalFlags()) {
			commands = append(commands, cmd)
		}
		if isGroup {
			commands = append(commands, documented(cmd)...)
		}
	}
	return commands
}

func anchorOf(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

// flagsOf refers to an earlier command if it has all the flags of that, and those are many.
func flagsOf(cmd *cobra.Command, earlier []*cobra.Command) string {
	const many = 10
	rows := flagRows(cmd)
	for _, other := range earlier {
		theirs := flagRows(other)
		own := slices.DeleteFunc(slices.Clone(rows), func(row flagRow) bool { return slices.Contains(theirs, row) })
		if len(rows)-len(own) < many {
			continue
		}
		var lacking []string
		for _, row := range theirs {
			if cmd.Flag(row.name) == nil {
				lacking = append(lacking, "`--"+row.name+"`")
			}
		}
		but := ""
		if lacking != nil {
			but = " but " + strings.Join(lacking, ", ")
		}
		return fmt.Sprintf("\nIt takes the flags of [`%s`](#%s)%s. Its own are:\n", other.CommandPath(), anchorOf(other), but) + flagTable(own)
	}
	return flagTable(rows)
}

type flagRow struct{ name, text string }

func flagRows(cmd *cobra.Command) (rows []flagRow) {
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		names := "`--" + f.Name + " VALUE`"
		if f.Value.Type() == "bool" {
			names = "`--" + f.Name + "`"
		}
		if f.Shorthand != "" {
			names = "`-" + f.Shorthand + "`, " + names
		}
		preset := strings.Trim(f.DefValue, "[]")
		if preset == "false" || preset == "0" {
			preset = ""
		} else if preset != "" {
			preset = "`" + preset + "`"
		}
		rows = append(rows, flagRow{f.Name, fmt.Sprintf("| %s | %s | %s |\n", names, preset, strings.ReplaceAll(markdown(f.Usage), "|", `\|`))})
	})
	return rows
}

func flagTable(rows []flagRow) string {
	if len(rows) == 0 {
		return ""
	}
	table := "\n| Flag | Default | Meaning |\n|---|---|---|\n"
	for _, row := range rows {
		table += row.text
	}
	return table
}

var codeOrFlag = regexp.MustCompile("`[^`]*`|\\B--?[a-zA-Z][a-z-]*|[<*]")

// markdown sets flags as code, escapes what would be markup, and makes a list of indented lines.
func markdown(help string) string {
	return codeOrFlag.ReplaceAllStringFunc(strings.ReplaceAll(help, "\n  ", "\n- "), func(match string) string {
		switch match[0] {
		case '`':
			return match
		case '-':
			return "`" + match + "`"
		}
		return `\` + match
	})
}
