package main

import (
	"os"
	"os/exec"
	"testing"
	"time"
)

// BenchmarkStart starts this binary, which has the initialisers of tender, and runs no test in it. Any GOGC but 100 turns
// package headstart off.
func BenchmarkStart(b *testing.B) {
	for name, percent := range map[string]string{"baseline": "101", "headstart": "100"} {
		b.Run(name, func(b *testing.B) {
			var used time.Duration
			for b.Loop() {
				cmd := exec.CommandContext(b.Context(), os.Args[0], "-test.run=^$")
				cmd.Env = append(os.Environ(), "GOGC="+percent)
				if err := cmd.Run(); err != nil {
					b.Fatal(err)
				}
				used += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			}
			b.ReportMetric(used.Seconds()*1000/float64(b.N), "processor-ms/op")
		})
	}
}
