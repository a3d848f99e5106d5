package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// children lists the processes in which a Tender renders. The benchmark's own children are no part of a baseline.
func children(pid int) (pids []int) {
	if pid == os.Getpid() {
		return nil
	}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, thread := range threads {
		listed, _ := os.ReadFile(thread)
		for field := range strings.FieldsSeq(string(listed)) {
			child, _ := strconv.Atoi(field)
			// Until it has started the binary anew, a child has its parent's memory.
			if command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", child)); strings.HasPrefix(string(command), "tender-renderer") {
				pids = append(pids, child)
			}
		}
	}
	return pids
}

// childrenMiB adds up the peaks of the running children, without the binary's pages, which they share with the parent.
func childrenMiB(pid int) (total int) {
	for _, child := range children(pid) {
		total += max(0, statusMiB(child, "VmHWM")-statusMiB(child, "RssFile"))
	}
	return total
}

// watchChildren also sees the children that end before the work does. stop returns the most that childrenMiB has been.
func watchChildren(pid int) (stop func() int) {
	done, result := make(chan struct{}), make(chan int)
	go func() {
		for most := 0; ; most = max(most, childrenMiB(pid)) {
			select {
			case <-done:
				result <- max(most, childrenMiB(pid))
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	}()
	return func() int {
		close(done)
		return <-result
	}
}

// cpuTime is the processor time of a process and of its children, running or ended. It is 0 without /proc.
func cpuTime(pid int) time.Duration {
	used, ended := statTimes(pid)
	if pid != os.Getpid() {
		used += ended
	}
	for _, child := range children(pid) {
		own, _ := statTimes(child)
		used += own
	}
	return used
}

func statTimes(pid int) (own, endedChildren time.Duration) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, afterName, _ := strings.Cut(string(stat), ") ")
	fields := strings.Fields(afterName)
	if len(fields) < 15 {
		return 0, 0
	}
	at := func(field int) time.Duration {
		ticks, _ := strconv.Atoi(fields[field])
		return time.Duration(ticks) * 10 * time.Millisecond
	}
	return at(11) + at(12), at(13) + at(14)
}
