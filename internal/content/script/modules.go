package script

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/Masterminds/sprig/v3"
	lua "github.com/yuin/gopher-lua"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/content/template/guard"
)

func (r *run) jsonModule() map[string]any {
	encoder := func(marshal func(any) ([]byte, error)) any {
		return func(value lua.LValue) (string, error) {
			converted, err := r.fromLua(value)
			if err != nil {
				return "", err
			}
			data, err := marshal(converted)
			return string(data), err
		}
	}
	// The budget knows by this name how far text, JSON included, grows when it is parsed.
	parser := func(unmarshal func([]byte, any) error) any {
		return r.budget.Wrap("fromYaml", func(text string) (value any, err error) {
			err = unmarshal([]byte(text), &value)
			return value, err
		})
	}
	return map[string]any{
		"encode": encoder(json.Marshal), "toYAML": encoder(yaml.Marshal),
		"decode": parser(json.Unmarshal), "fromYAML": parser(func(data []byte, into any) error { return yaml.Unmarshal(data, into) }),
	}
}

// sprigNames are the functions that Sveltos's module has, which include none that reads the host.
const sprigNames = `abbrev abbrevboth adler32sum ago all any b32enc b64enc base bcrypt camelcase cat clean compact
	decryptAES derivePassword dir duration durationRound empty encryptAES ext genPrivateKey htpasswd indent initials isAbs
	kebabcase nindent nospace osBase osClean osDir osExt osIsAbs plural quote randInt round semverCompare seq sha1sum
	sha256sum sha512sum shuffle snakecase sortAlpha squote substr swapcase toDecimal trunc uniq untitle urlJoin urlParse
	wrap wrapWith`

var sprigFunctions = sync.OnceValue(sprig.GenericFuncMap)

func (r *run) sprigModule() map[string]any {
	all, module := sprigFunctions(), map[string]any{}
	for name := range strings.FieldsSeq(sprigNames) {
		module[name] = r.budget.Wrap(name, all[name])
	}
	// A bad pattern gives nil and a message.
	for _, name := range []string{"Find", "FindAll", "Match", "ReplaceAll", "ReplaceAllLiteral", "Split"} {
		module["regex"+name] = r.budget.Wrap("regex"+name, all["mustRegex"+name])
	}
	empty := all["empty"].(func(any) bool)
	maps.Copy(module, map[string]any{
		"b32dec": decoder(base32.StdEncoding.DecodeString),
		"b64dec": decoder(base64.StdEncoding.DecodeString),
		// Sprig reads these numbers as nanoseconds, and Sveltos's module as seconds.
		"durationRound": func(value any) string {
			if seconds, ok := value.(int64); ok {
				value = fmt.Sprint(seconds, "s")
			}
			return all["durationRound"].(func(any) string)(value)
		},
		// These two give back the very value that they were given.
		"ternary": func(yes, no lua.LValue, condition bool) lua.LValue {
			if condition {
				return yes
			}
			return no
		},
		"coalesce": func(values ...lua.LValue) lua.LValue {
			for _, value := range values {
				if converted, err := r.fromLua(value); err != nil || !empty(converted) {
					return value
				}
			}
			return lua.LNil
		},
	})
	return module
}

func (r *run) stringsModule() map[string]any {
	replace := func(text, old, with string, limit int) string {
		count := strings.Count(text, old)
		if limit >= 0 {
			count = min(count, limit)
		}
		r.fit(float64(len(text)) + float64(count)*float64(len(with)-len(old)))
		return strings.Replace(text, old, with, limit)
	}
	return map[string]any{
		"Compare": strings.Compare, "Count": strings.Count, "EqualFold": strings.EqualFold,
		"Contains": strings.Contains, "ContainsAny": withSet(r, strings.ContainsAny), "ContainsFunc": strings.ContainsFunc, "ContainsRune": strings.ContainsRune,
		"Cut": strings.Cut, "CutPrefix": strings.CutPrefix, "CutSuffix": strings.CutSuffix,
		"HasPrefix": strings.HasPrefix, "HasSuffix": strings.HasSuffix,
		"Index": strings.Index, "IndexAny": withSet(r, strings.IndexAny), "IndexByte": strings.IndexByte, "IndexFunc": strings.IndexFunc, "IndexRune": strings.IndexRune,
		"LastIndex": strings.LastIndex, "LastIndexAny": withSet(r, strings.LastIndexAny), "LastIndexByte": strings.LastIndexByte, "LastIndexFunc": strings.LastIndexFunc,
		"Join": r.join, "Map": strings.Map, "Repeat": r.repeat,
		"Replace": replace, "ReplaceAll": func(text, old, with string) string { return replace(text, old, with, -1) },
		"ToLower": strings.ToLower, "ToTitle": strings.ToTitle, "ToUpper": strings.ToUpper,
		"Title": strings.Title, //nolint:staticcheck // Scripts expect this very function.
		"Trim":  withSet(r, strings.Trim), "TrimFunc": strings.TrimFunc, "TrimSpace": strings.TrimSpace, "TrimPrefix": strings.TrimPrefix, "TrimSuffix": strings.TrimSuffix,
		"TrimLeft": withSet(r, strings.TrimLeft), "TrimLeftFunc": strings.TrimLeftFunc, "TrimRight": withSet(r, strings.TrimRight), "TrimRightFunc": strings.TrimRightFunc,

		"Fields": func(text string) []string { return strings.Fields(r.divisible(text, "")) },
		"FieldsFunc": func(text string, isGap func(rune) bool) []string {
			return strings.FieldsFunc(r.divisible(text, ""), isGap)
		},
		"Split":       func(text, at string) []string { return strings.Split(r.divisible(text, at), at) },
		"SplitAfter":  func(text, at string) []string { return strings.SplitAfter(r.divisible(text, at), at) },
		"SplitN":      func(text, at string, n int) []string { return strings.SplitN(r.divisible(text, at), at, n) },
		"SplitAfterN": func(text, at string, n int) []string { return strings.SplitAfterN(r.divisible(text, at), at, n) },
	}
}

// withSet guards a function that reads a whole set of characters for each one of a text, and cannot be interrupted.
func withSet[Result any](r *run, function func(text, set string) Result) func(text, set string) Result {
	const maxComparisons = 1e9
	return func(text, set string) Result {
		if float64(len(text))*float64(len(set)) > maxComparisons {
			r.require(guard.LimitError("the arguments are too large to finish in time"))
		}
		return function(text, set)
	}
}

// divisible passes on a text that, cut at each separator, makes no list that is too large.
func (r *run) divisible(text, separator string) string {
	r.fit(float64(strings.Count(text, separator)) * itemSize)
	return text
}
