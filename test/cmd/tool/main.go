// Command tool prints the path of each program named, and installs it first if it is missing.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/tenderfleet/tender/test/sandbox/tools"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "tool:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, names []string) error {
	box, err := tools.Open()
	if err != nil {
		return err
	}
	for _, name := range names {
		path, err := box.Path(ctx, tools.Tool(name))
		if err != nil {
			return err
		}
		fmt.Println(path)
	}
	return nil
}
