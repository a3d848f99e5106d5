// Package headstart puts the first garbage collection off until the heap has 24 MiB. The libraries' initialisers
// allocate 8 MiB, and collecting among them took a third of a short command's time. Go initialises a package with so
// few imports before most of them.
package headstart

import (
	"runtime"
	"runtime/debug"
)

// Go's first collection comes at 4 MiB times the percentage.
const usualPercent, firstPercent = 100, 600

func init() {
	if asked := debug.SetGCPercent(firstPercent); asked != usualPercent {
		debug.SetGCPercent(asked)
		return
	}
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usualPercent)
}
