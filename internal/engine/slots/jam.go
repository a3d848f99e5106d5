package slots

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// A pool is jammed once all its holders have had no answer for three times the usual latency, within these bounds.
const (
	shortestStall = 50 * time.Millisecond
	longestStall  = 500 * time.Millisecond
)

// jamMemory is how long after a jam the next needs a stall twice as long. That bounds the work which jams set aside,
// and the probes which they cause, where clusters are only slow.
const jamMemory = time.Minute

// jam is a moment at which work was queued for a pool, and every slot was held by work that waited for a silent
// cluster. When a whole site freezes, the queue is full of more such work. So after a jam a cluster must answer
// before it starts a unit or queues for a slot. As long as there is no jam, that costs no request.
type jam struct {
	at time.Time
	// streak counts this jam, and those before it that each came within jamMemory of the next.
	streak int
	// superseded is closed at the next jam.
	superseded chan struct{}
}

func (j *jam) streakAt(now time.Time) int {
	if now.Sub(j.at) > jamMemory {
		return 0
	}
	return j.streak
}

// jams is what a worker's pools know together. It is safe for concurrent use.
type jams struct {
	log *slog.Logger
	// last is never nil. Before the first jam its time is zero.
	last atomic.Pointer[jam]

	mu sync.Mutex
	// usual is the moving average of the latency that work has met. quickest, of any probe, stands in until there is one.
	usual, quickest time.Duration
}

func newJams(log *slog.Logger) *jams {
	j := &jams{log: log}
	j.last.Store(&jam{superseded: make(chan struct{})})
	return j
}

func (j *jams) noteWork(latency time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.usual == 0 {
		j.usual = latency
	}
	j.usual += (latency - j.usual) / 8
}

func (j *jams) noteProbe(latency time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.quickest == 0 || latency < j.quickest {
		j.quickest = latency
	}
}

// stall is how long a cluster must be silent to count towards a jam.
func (j *jams) stall(now time.Time) time.Duration {
	j.mu.Lock()
	defer j.mu.Unlock()
	return min(max(3*j.usual, 3*j.quickest, shortestStall), longestStall) << j.last.Load().streakAt(now)
}

// declare sends all queued work out of the queues.
func (j *jams) declare(now time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	last := j.last.Load()
	j.last.Store(&jam{at: now, streak: last.streakAt(now) + 1, superseded: make(chan struct{})})
	close(last.superseded)
	j.log.Info("all slots wait for clusters that do not answer; each cluster is probed before it gets more work")
}
