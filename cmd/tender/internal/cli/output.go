package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// item is an object as the server sent it, with fields that this binary may not know.
type item struct {
	key  api.Key
	json json.RawMessage
}

func list(ctx context.Context, c *client.Client, query contract.ListQuery) ([]item, contract.Position, error) {
	listing, err := c.List(ctx, query)
	if err != nil {
		return nil, contract.Position{}, err
	}
	items := make([]item, len(listing.Items))
	for i, raw := range listing.Items {
		var head metav1.PartialObjectMetadata
		if err := json.Unmarshal(raw, &head); err != nil {
			return nil, contract.Position{}, fmt.Errorf("read the status service's answer: %w", err)
		}
		items[i] = item{key: api.KeyOf(&head), json: raw}
	}
	return items, listing.Position, nil
}

func listKeys(ctx context.Context, c *client.Client, query contract.ListQuery) ([]api.Key, error) {
	items, _, err := list(ctx, c, query)
	keys := make([]api.Key, len(items))
	for i, each := range items {
		keys[i] = each.key
	}
	return keys, err
}

// format is the value of -o. The zero value is a table.
type format string

const (
	formatWide format = "wide"
	formatJSON format = "json"
	formatYAML format = "yaml"
	formatName format = "name"
)

var formatNames = []string{string(formatJSON), string(formatYAML), string(formatWide), string(formatName)}

func (f *format) register(cmd *cobra.Command, usage string) {
	cmd.Flags().VarP(f, "output", "o", usage)
}

func (f *format) Set(text string) error {
	if !slices.Contains(formatNames, text) {
		return errors.New("use json, yaml, wide or name")
	}
	*f = format(text)
	return nil
}

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) tabular() bool { return *f == "" || *f == formatWide }

// refuseName is for the commands whose answers have no name.
func (f *format) refuseName() error {
	if *f == formatName {
		return errors.New("-o takes json, yaml or wide here")
	}
	return nil
}

// printValue prints an answer as JSON or YAML.
func (f *format) printValue(w io.Writer, value any) error {
	return f.print(w, item{json: wire.Canonical(value)})
}

// printList prints items in a format that is no table.
func (f *format) printList(w io.Writer, items []item) error {
	if *f == formatName {
		for _, each := range items {
			if err := f.print(w, each); err != nil {
				return err
			}
		}
		return nil
	}
	whole := struct {
		metav1.TypeMeta
		Items []json.RawMessage `json:"items"`
	}{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, []json.RawMessage{}}
	for _, each := range items {
		whole.Items = append(whole.Items, each.json)
	}
	return f.printValue(w, whole)
}

func (f *format) print(w io.Writer, one item) (err error) {
	var text []byte
	switch *f {
	case formatName:
		text = []byte(shortName(one.key) + "\n")
	case formatYAML:
		// The converter reads JSON as YAML, which allows neither control characters nor U+FFFE and U+FFFF unescaped.
		escaped := escape(string(one.json), func(r rune) bool { return unicode.IsControl(r) || r == 0xFFFE || r == 0xFFFF })
		text, err = yaml.JSONToYAML([]byte(escaped))
	default:
		text, err = json.MarshalIndent(one.json, "", "    ")
		text = append(text, '\n')
	}
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}
