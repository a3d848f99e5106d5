// Command crdgen writes the CRDs of deploy/crds from the types of pkg/api.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

//go:generate go run . ../crds

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: crdgen FOLDER")
		os.Exit(2)
	}
	if err := write(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "crdgen:", err)
		os.Exit(1)
	}
}

func write(folder string) error {
	for _, r := range resources() {
		content, err := r.file()
		if err != nil {
			return err
		}
		path := filepath.Join(folder, r.plural+".yaml")
		if r.borrowed() {
			path = filepath.Join(folder, "fleet", r.plural+".yaml")
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)); err != nil {
			return err
		}
	}
	return nil
}
