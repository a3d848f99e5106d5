package fold

import (
	"regexp"
	"strings"

	"github.com/tenderfleet/tender/pkg/api"
)

// longestPattern bounds the work on a message. Errors that begin alike for so long have one cause.
const longestPattern = 1000

// withoutCluster replaces the cluster's name wherever it is not part of a longer word.
func withoutCluster(message string, key api.Key) string {
	if key.Name == "" || !strings.Contains(message, key.Name) {
		return message
	}
	return replaceWord(replaceWord(message, key.Path()), key.Name)
}

func replaceWord(text, word string) string {
	var out strings.Builder
	for done, from := 0, 0; ; {
		at := strings.Index(text[from:], word)
		if at < 0 {
			return out.String() + text[done:]
		}
		start := from + at
		from = start + len(word)
		before, after := byteAt(text, start-1), byteAt(text, from)
		// A name such as "a" that stands between spaces is more likely a word of the sentence.
		plainWord := len(word) < 3 && before == ' ' && after == ' '
		if inWord(before) || inWord(after) || plainWord {
			continue
		}
		out.WriteString(text[done:start] + "<cluster>")
		done = from
	}
}

func byteAt(text string, at int) byte {
	if at < 0 || at >= len(text) {
		return ' '
	}
	return text[at]
}

func inWord(b byte) bool { return b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z' || b >= 0x80 }

var (
	// introduced matches a host by what comes before it, as in "https://HOST" and "lookup HOST".
	introduced = regexp.MustCompile(`(://|\blookup )[^\s/"',]*[^\s/"',:]`)
	addresses  = regexp.MustCompile(`\[[0-9a-fA-F:.]*:[0-9a-fA-F:.]*(%\w+)?\](:\d+)?|\b\d{1,3}(\.\d{1,3}){3}\b(:\d+)?|([\w<>-]+(\.[\w<>-]+)+|localhost):\d{2,5}\b`)
	uids       = regexp.MustCompile(`\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b`)
	words      = regexp.MustCompile(`[0-9A-Za-zµ]+`)
	// A pod's name ends in five characters from an alphabet that has no vowels.
	suffixes = regexp.MustCompile(`-[bcdfghjklmnpqrstvwxz2456789]{5}\b`)
	runs     = regexp.MustCompile(`<n>([-:.+]<n>)+`)
)

// withoutNumbers replaces addresses, and numbers with all that is made of them: times, durations, hashes and generated names.
func withoutNumbers(message string) string {
	const address, number = "<address>", "<n>"
	if len(message) > longestPattern {
		message = strings.ToValidUTF8(message[:longestPattern], "")
	}
	message = introduced.ReplaceAllString(message, "${1}"+address)
	message = addresses.ReplaceAllLiteralString(message, address)
	message = uids.ReplaceAllLiteralString(message, number)
	message = suffixes.ReplaceAllLiteralString(message, "-"+number)
	message = words.ReplaceAllStringFunc(message, func(word string) string {
		// Terms such as x509, v1beta1 and sha256 stay.
		if digit := strings.IndexAny(word, "0123456789"); digit == 0 || digit > 0 && len(word) > len("v1alpha1") {
			return number
		}
		return word
	})
	return runs.ReplaceAllLiteralString(message, number)
}
