// Package fleet folds changes, plans and outcomes into status. It does no I/O and reads no clock.
//
// A member is a cluster, and a cell one profile on it. The files are of four sorts, which share these two types:
//
//   - The fold: fleet.go takes messages in, assess.go works cells out, and sum.go and tally.go keep the totals.
//   - The documents that are reported: list.go, and a file for each, such as summary.go.
//   - The answers to other questions, a file for each: progress.go, overview.go, matrix.go, graph.go, explain.go.
//   - The notices: herald.go overhears the fold, news.go compares it with what was told, and round.go and story.go tell.
package fleet
