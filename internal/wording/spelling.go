package wording

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Slips counts the edits from a word to a candidate, whatever their case, and reports whether they are few enough
// for the word to be a misspelling of the candidate.
func Slips[S ~string](word, candidate S) (edits int, near bool) {
	most := min(max(2, len(word)/3), len(candidate)-1)
	if len(word) > len(candidate)+most || len(candidate) > len(word)+most {
		return 0, false
	}
	edits = levenshtein.ComputeDistance(strings.ToLower(string(word)), strings.ToLower(string(candidate)))
	return edits, edits <= most
}

// Nearest returns the first of the candidates that a word is most likely a misspelling of, or "" if none is close.
func Nearest[S ~string](word S, candidates []S) (best S) {
	fewest := -1
	for _, candidate := range candidates {
		if edits, near := Slips(word, candidate); near && (fewest < 0 || edits < fewest) {
			best, fewest = candidate, edits
		}
	}
	return best
}
