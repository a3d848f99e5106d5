package apply

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/services/deployer/internal/fault"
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
		group.Go(func() error { errs[i] = work(one); return nil })
	}
	_ = group.Wait()
	return join(errs)
}

// join keeps a message short, and lasts only if a retry could cure none of the errors.
func join(errs []error) error {
	const most = 3
	var texts []string
	lasting := true
	for _, err := range errs {
		if err != nil {
			texts, lasting = append(texts, err.Error()), lasting && fault.IsLasting(err)
		}
	}
	switch {
	case len(texts) <= 1:
		return cmp.Or(errs...)
	case len(texts) > most:
		texts = append(texts[:most], fmt.Sprintf("and %d more", len(texts)-most))
	}
	err := errors.New(strings.Join(texts, "; "))
	if !lasting {
		return err
	}
	return fault.Lasting(err)
}
