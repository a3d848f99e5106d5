package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// watch prints what there is and then each difference, until ctx ends. It outlasts a restart of the server.
func (a *app) watch(ctx context.Context, c *client.Client, t target, flags getFlags) error {
	w := watcher{app: a, output: flags.output, layout: flags.layout(t.resource), headerPrinted: flags.noHeaders}
	query := flags.query(t)
	pace := pacer{stderr: a.stderr}
	for {
		items, position, err := list(ctx, c, query)
		switch {
		case ctx.Err() != nil:
		case err != nil && w.known == nil, errors.Is(err, client.ErrDenied):
			return err
		case err == nil:
			query.After = position
			if err := w.show(items); err != nil {
				return err
			}
		}
		if !pace.next(ctx, err) {
			return nil
		}
	}
}

type watcher struct {
	*app
	output        format
	layout        layout
	aligner       aligner
	headerPrinted bool
	known         map[api.Key]item
}

func (w *watcher) show(items []item) (err error) {
	before := w.known
	w.known = make(map[api.Key]item, len(items))
	var lines [][]string
	for _, each := range items {
		earlier := before[each.key]
		w.known[each.key] = each
		delete(before, each.key)
		switch {
		case bytes.Equal(earlier.json, each.json):
		case w.output.tabular():
			rows, failure := w.changedRows(earlier, each)
			lines = append(lines, rows...)
			err = errors.Join(err, failure)
		default:
			err = errors.Join(err, w.printObject(each))
		}
	}
	if len(lines) > 0 && !w.headerPrinted {
		lines = slices.Insert(lines, 0, w.layout.header())
		w.headerPrinted = true
	}
	err = errors.Join(err, w.aligner.print(w.stdout, lines))
	for _, key := range slices.SortedFunc(maps.Keys(before), api.Key.Compare) {
		err = errors.Join(err, w.printDeleted(before[key]))
	}
	return err
}

// changedRows compares rows as of one moment, so that a new AGE alone is no change.
func (w *watcher) changedRows(earlier, later item) (changed [][]string, err error) {
	now := time.Now()
	var old [][]string
	if earlier.json != nil {
		if old, err = w.layout.rows(earlier, now); err != nil {
			return nil, err
		}
	}
	rows, err := w.layout.rows(later, now)
	return slices.DeleteFunc(rows, func(row []string) bool {
		return slices.ContainsFunc(old, func(was []string) bool { return slices.Equal(was, row) })
	}), err
}

func (w *watcher) printObject(one item) error {
	if w.output == formatYAML {
		fmt.Fprintln(w.stdout, "---")
	}
	return w.output.print(w.stdout, one)
}

// printDeleted marks an object's last state with the time at which it was found gone.
func (w *watcher) printDeleted(last item) error {
	if w.output != formatJSON && w.output != formatYAML {
		_, err := fmt.Fprintln(w.stdout, shortName(last.key), contract.Deleted)
		return err
	}
	object, err := api.Decode(last.json)
	if err != nil {
		return err
	}
	object.SetDeletionTimestamp(new(metav1.Now()))
	return w.printObject(item{key: last.key, json: wire.Canonical(object)})
}
