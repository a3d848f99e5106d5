package query

import "time"

const (
	// shortestRest lets the changes of a burst gather between two evaluations.
	shortestRest = 20 * time.Millisecond
	// Each report costs a query reportCost, and as much again for each bytesPerCost of the cluster's findings, since the
	// report has them all. A query may run up a debt of mostDebt, which time pays off.
	reportCost   = time.Second
	bytesPerCost = 256 << 10
	mostDebt     = 10 * reportCost
)

// pace spaces out the evaluations of one query, so that a busy kind floods neither the renderer nor the store. A change
// after a quiet time waits for nothing.
type pace struct {
	// paidOff is when the debt will be gone.
	paidOff time.Time
}

// reported takes in that an evaluation has caused a report, with findings of some size.
func (p *pace) reported(now time.Time, bytes int) {
	if p.paidOff.Before(now) {
		p.paidOff = now
	}
	p.paidOff = p.paidOff.Add(reportCost + reportCost*time.Duration(bytes)/bytesPerCost)
}

// rest is how long to wait after an evaluation that has taken some time.
func (p *pace) rest(now time.Time, took time.Duration) time.Duration {
	return max(shortestRest, took, p.paidOff.Sub(now.Add(mostDebt)))
}
