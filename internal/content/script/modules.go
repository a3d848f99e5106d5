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

	"github.com/tenderfleet/tender/internal/content/template"
)

func jsonModule() map[string]any {
	encoder := func(marshal func(any) ([]byte, error)) any {
		return func(value lua.LValue) (string, error) {
			converted, err := fromLua(value, 0)
			if err != nil {
				return "", err
			}
			data, err := marshal(converted)
			return string(data), err
		}
	}
	parser := func(unmarshal func([]byte, any) error) any {
		return func(text string) (value any, err error) {
			err = unmarshal([]byte(text), &value)
			return value, err
		}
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

var sprigFunctions = sync.OnceValue(func() map[string]any {
	funcs := sprig.GenericFuncMap()
	maps.Copy(funcs, template.NumberFunctions())
	return funcs
})

func sprigModule() map[string]any {
	all, module := sprigFunctions(), map[string]any{}
	for name := range strings.FieldsSeq(sprigNames) {
		module[name] = all[name]
	}
	// A bad pattern gives nil and a message.
	for _, name := range []string{"Find", "FindAll", "Match", "ReplaceAll", "ReplaceAllLiteral", "Split"} {
		module["regex"+name] = all["mustRegex"+name]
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
				if converted, err := fromLua(value, 0); err != nil || !empty(converted) {
					return value
				}
			}
			return lua.LNil
		},
	})
	return module
}

func stringsModule() map[string]any {
	return map[string]any{
		"Compare": strings.Compare, "Count": strings.Count, "EqualFold": strings.EqualFold,
		"Contains": strings.Contains, "ContainsAny": strings.ContainsAny, "ContainsFunc": strings.ContainsFunc, "ContainsRune": strings.ContainsRune,
		"Cut": strings.Cut, "CutPrefix": strings.CutPrefix, "CutSuffix": strings.CutSuffix,
		"HasPrefix": strings.HasPrefix, "HasSuffix": strings.HasSuffix,
		"Index": strings.Index, "IndexAny": strings.IndexAny, "IndexByte": strings.IndexByte, "IndexFunc": strings.IndexFunc, "IndexRune": strings.IndexRune,
		"LastIndex": strings.LastIndex, "LastIndexAny": strings.LastIndexAny, "LastIndexByte": strings.LastIndexByte, "LastIndexFunc": strings.LastIndexFunc,
		"Join": strings.Join, "Map": strings.Map, "Repeat": strings.Repeat,
		"Replace": strings.Replace, "ReplaceAll": strings.ReplaceAll,
		"ToLower": strings.ToLower, "ToTitle": strings.ToTitle, "ToUpper": strings.ToUpper,
		"Title": strings.Title, //nolint:staticcheck // Scripts expect this very function.
		"Trim":  strings.Trim, "TrimFunc": strings.TrimFunc, "TrimSpace": strings.TrimSpace, "TrimPrefix": strings.TrimPrefix, "TrimSuffix": strings.TrimSuffix,
		"TrimLeft": strings.TrimLeft, "TrimLeftFunc": strings.TrimLeftFunc, "TrimRight": strings.TrimRight, "TrimRightFunc": strings.TrimRightFunc,
		"Fields": strings.Fields, "FieldsFunc": strings.FieldsFunc,
		"Split": strings.Split, "SplitAfter": strings.SplitAfter, "SplitN": strings.SplitN, "SplitAfterN": strings.SplitAfterN,
	}
}
