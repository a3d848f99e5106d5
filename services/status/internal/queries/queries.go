// Package queries answers the status service's questions from the folds that divide the fleet. It does no I/O and
// reads no clock. A fold must be assessed first.
package queries

import (
	"cmp"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
)

var (
	errNegativeLimit = errors.New("limit cannot be negative")
	errBadContinue   = errors.New("continue is not that of an earlier answer")
)

func parseSelector(text string) (labels.Selector, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%q is not a label selector: %w", text, err)
	}
	return selector, nil
}

func limitOf(asked int) (int, error) {
	const usual, most = 100, 1000
	if asked < 0 {
		return 0, errNegativeLimit
	}
	return min(cmp.Or(asked, usual), most), nil
}

func cut[T any](all []T, limit int) (kept []T, rest int) {
	return all[:min(len(all), limit)], max(len(all)-limit, 0)
}
