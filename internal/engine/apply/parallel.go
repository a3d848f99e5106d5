package apply

import (
	"cmp"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/redact"
)

// each works on all, a few at a time, and reports the errors in their order.
func each[T any](all []T, work func(T) error) error {
	if len(all) == 1 {
		return work(all[0])
	}
	errs := make([]error, len(all))
	var group errgroup.Group
	group.SetLimit(objectsAtOnce)
	for i, one := range all {
		group.Go(func() error { errs[i] = fault.Guard(func() error { return work(one) }); return nil })
	}
	_ = group.Wait()
	return join(errs)
}

// join names only the first few errors. The result is lasting only if all of them are.
func join(errs []error) error {
	const most = 3
	var failures []any
	lasting := true
	for _, err := range errs {
		if err != nil {
			failures, lasting = append(failures, err), lasting && fault.IsLasting(err)
		}
	}
	if len(failures) <= 1 {
		return cmp.Or(errs...)
	}
	format := "%v" + strings.Repeat("; %v", min(len(failures), most)-1)
	if more := len(failures) - most; more > 0 {
		format, failures = format+"; and %d more", append(failures[:most], more)
	}
	err := redact.Errorf(format, failures...)
	if !lasting {
		return err
	}
	return fault.Lasting(err)
}
