package script

import (
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"github.com/tenderfleet/tender/internal/limits"
)

var (
	settings = map[string]map[string]any{"Settings": {
		"kind":     "ConfigMap",
		"metadata": map[string]any{"labels": map[string]any{"team": "blue"}, "annotations": map[string]any{"note": "n"}},
		"data":     map[string]any{"z": int64(1), "a": []any{int64(80), []any{1.5}, true}, "m": nil, "b": "x"},
	}}
	secret = map[string]map[string]any{"S": {"kind": "Secret", "data": map[string]any{"password": "aHVudGVyMg=="}}}
)

// prelude is on the first line, and prints any values in one.
const prelude = `local json, strings, runes, sprig = require "json", require "strings", require "runes", require "sprig"; ` +
	`local function show(...) local out = {} for i = 1, select("#", ...) do local v = select(i, ...) ` +
	`out[i] = type(v) == "table" and json.encode(v) or tostring(v) end return table.concat(out, " ") end `

func wantValues(t *testing.T, cases map[string]string) {
	t.Helper()
	for expression, want := range cases {
		got, err := Generate("test", prelude+"function evaluate(input) return {resources = show("+expression+")} end", settings)
		if err != nil || got != want {
			t.Errorf("%s: got %q, %v, want %q", expression, got, err, want)
		}
	}
}

func wantFailures(t *testing.T, resources map[string]map[string]any, cases map[string]string) {
	t.Helper()
	for body, want := range cases {
		_, err := Generate("cm/make.lua", prelude+"function evaluate()\n"+body+"\nend", resources)
		if err == nil || !strings.HasPrefix(err.Error(), "Lua script cm/make.lua") || !strings.Contains(err.Error(), want) ||
			strings.Contains(strings.ToLower(err.Error()), "hunter2") || strings.Contains(err.Error(), "aHVudGVyMg") {
			t.Errorf("%.200s: got %.300v, want the name and %q, and no secret", body, err, want)
		}
	}
}

func TestGenerate(t *testing.T) {
	const example = `function evaluate()
  local team = getLabel(getResource(resources, "Settings"), "team")
  return {resources = require("json").encode({kind = "Namespace", metadata = {name = "team-" .. team}})}
end`
	const namespace = `{"kind":"Namespace","metadata":{"name":"team-blue"}}`
	for code, want := range map[string]string{
		example: namespace, "\ufeff" + strings.ReplaceAll(example, "\n", "\r\n"): namespace, " \n": "", "function evaluate() return {} end": "",
		"resources = {}\nfunction evaluate() return {resources = resources.Settings.kind} end": "ConfigMap",
	} {
		if got, err := Generate("test", code, settings); err != nil || got != want {
			t.Errorf("%q: got %q, %v, want %q", code, got, err, want)
		}
	}
}

func TestRunsShareNothing(t *testing.T) {
	const code = `function evaluate()
  local before = resources.Settings.kind .. tostring(string.mark) .. tostring(require("json").mark)
  resources.Settings.kind, string.mark, require("json").mark = "Changed", 1, 1
  return {resources = before}
end`
	for range 2 {
		if got, err := Generate("test", code, settings); err != nil || got != "ConfigMapnilnil" {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestGlobals(t *testing.T) {
	wantValues(t, map[string]string{
		`input == resources, input.Settings.data`:                                                                  `true {"a":[80,[1.5],true],"b":"x","z":1}`,
		`(function() local s = "" for k in pairs(input.Settings.data) do s = s .. k end return s end)()`:           "abz",
		`getAnnotation(input.Settings, "note"), getLabel({}, "a"), getLabel(nil, "a"), getResource(input, "None")`: "n nil nil nil",
		`base64Encode("hi"), base64Decode("aGk="), (base64Decode("!")), base64Encode("")`:                          "aGk= hi nil nil the input is empty",
		`type(os.time()), os.date("!%Y", 0), math.max(1, 2), require("string") == string, print("quiet")`:          "number 1970 2 true",
	})
}

func TestTheHostIsOutOfReach(t *testing.T) {
	for _, name := range strings.Fields(`io debug package module dofile loadfile load loadstring getfenv setfenv coroutine channel newproxy _printregs
		os.getenv os.setenv os.execute os.exit os.remove os.rename os.tmpname require("os").getenv sprig.env sprig.expandenv sprig.getHostByName`) {
		wantValues(t, map[string]string{name: "nil"})
	}
	wantFailures(t, nil, map[string]string{`require "io"`: "there is no module io"})
}

func TestModules(t *testing.T) {
	wantValues(t, map[string]string{
		`json.encode({}), json.encode({1, "a", {b = 1e15}}), json.decode('{"a":[1,null]}').a[1]`:      `[] [1,"a",{"b":1000000000000000}] 1`,
		`json.toYAML({a = {"no"}}), json.fromYAML("a: [x]")`:                                          "a:\n- \"no\"\n {\"a\":[\"x\"]}",
		`(json.encode({1, a = 2})), (json.encode({[2] = 1})), (json.decode("{")), json.encode(print)`: "nil nil nil nil cannot encode a function",
		`(function() local t = {} t.t = t return json.encode(t) end)()`:                               "nil cannot encode a table that holds itself",

		`strings.Index("abc", "c"), strings.Split("a,b", ","), strings.Join({"a", "b"}, "-"), strings.Cut("a=b", "=")`:           `2 ["a","b"] a-b a b true`,
		`strings.Replace("aaa", "a", "b", 2), strings.ReplaceAll("aa", "a", ""), strings.Repeat("ab", 2), strings.Title("a b")`:  "bba  abab A B",
		`strings.Map(function(c) return c + 1 end, "ab"), strings.FieldsFunc("a1b", runes.isdigit), strings.IndexByte("ab", 98)`: `bc ["a","b"] 1`,

		`runes.runecount("né"), runes.reverserunes("né"), runes.runeat("né", 2), runes.runeat("a", 2), runes.toupper(233), runes.runewidth(233)`:                 "2 én 233 nil 201 2",
		`runes.runeindex("éaa", 97, 3), runes.runeindex("a", 98), runes.runerange("éabc", 2, 4), runes.runerange("éa", 2), runes.runesplit("a,b", 44)`:           `3 nil ab a ["a","b"]`,
		`runes.runestring(110, 233), runes.stringtobytes("é"), runes.bytestorune({195, 169}), runes.bytetostring({97}), runes.runetobytes(runes.runeslice("é"))`: "né [195,169] 233 a [195,169]",

		`sprig.b64enc("hi"), sprig.b32dec("NBUQ===="), (sprig.b64dec("!")), sprig.sha1sum(""):sub(1, 4), sprig.kebabcase("aB"), sprig.trunc(1, "ab")`:                                            "aGk= hi nil da39 a-b a",
		`sprig.regexReplaceAll("a(b)", "ab", "$1"), (sprig.regexMatch("(", "")), sprig.regexSplit(",", "a,b", -1), sprig.semverCompare("^1", "1.2.0")`:                                           `b nil ["a","b"] true`,
		`sprig.coalesce(nil, "", {}, "x"), sprig.ternary(1, 2, false), sprig.uniq({1, 1, 2}), sprig.sortAlpha({"b", "a"}), sprig.all({1, 0}), sprig.quote({"a", 1})`:                             `x 2 [1,2] ["a","b"] false "a" "1"`,
		`sprig.seq({1, 3}), sprig.round(1.26, 1), sprig.duration(90), sprig.durationRound(7300), sprig.urlJoin(sprig.urlParse("http://h/p")), sprig.decryptAES("k", sprig.encryptAES("k", "v"))`: "1 2 3 1.3 1m30s 2h http://h/p v",
	})
}

// The functions that this package replaces give what gopher-lua's own give.
func TestReplacementsAgreeWithTheOriginals(t *testing.T) {
	for _, expression := range []string{
		`table.concat({1, "b", 3}, ", ", 2), table.concat({}), table.concat({1, 2, 3}, "", 1, 2)`,
		`("a.b"):find(".", 1, true)`, `("a=1"):find("(%a)=()")`, `("abab"):find("ab", -2)`, `("a"):find("b")`, `("abc"):match("^b", 2)`,
		`("2020-01-02T03"):match("(%d+)-(%d+)-(%d+)T(%d+)")`, `("  a b "):match("^%s*(.-)%s*$")`, `("f(a(b))c"):match("%b()")`, `("'a' b"):match("(['\"])(.-)%1")`,
		`("abc"):gsub("%w", "%0%1")`, `("abc"):gsub("", "-")`, `("a b"):gsub("(%a) (%a)", "%2 %1")`, `("aaa"):gsub("a", "b", 2)`, `("aa"):gsub("^a", "b")`, `("abc"):gsub("b*", "-")`,
		`("$a $b"):gsub("%$(%a)", {a = 1})`, `("ab"):gsub(".", function(c) if c == "a" then return "A" end end)`,
		`(function() local s = "" for k, v in ("a=1, b=2"):gmatch("(%w+)=(%w+)") do s = s .. v .. k end return s end)()`,
	} {
		code := `function evaluate() local out = "" local function add(...) for i = 1, select("#", ...) do out = out .. " " .. tostring((select(i, ...))) end end ` +
			"add(" + expression + ") return {resources = out} end"
		original := lua.NewState()
		if err := original.DoString(code + " return evaluate().resources"); err != nil {
			t.Fatal(err)
		}
		if got, err := Generate("test", code, nil); err != nil || got != original.ToString(-1) {
			t.Errorf("%s: got %q, %v, want %q", expression, got, err, original.ToString(-1))
		}
		original.Close()
	}
}

func TestErrors(t *testing.T) {
	wantFailures(t, settings, map[string]string{
		"local x = = 1":                 "line 2: syntax error",
		"if true then":                  "at the end of the script",
		"\nreturn resources.None.field": "line 3: attempt to index a non-table object(nil) with key 'field'",
		`return "a" .. nil`:             "line 2: cannot perform concat operation between string and nil",
		`error("no " .. "team")`:        "line 2: no team",
		`error({})`:                     "not text",
		`return "text"`:                 "lua script output is not a lua table",
		`return {resources = {}}`:       "must be a string",
		`strings.Index(nil, "a")`:       "string expected, got nil",
		`strings.Repeat("a", -1)`:       "negative Repeat count",
		`string.find("a", "[")`:         "malformed pattern",
		`end evaluate = nil do`:         "defines no function evaluate",
	})
}

func TestErrorsHoldNoSecret(t *testing.T) {
	const password = "base64Decode(resources.S.data.password)"
	wantFailures(t, secret, map[string]string{
		"error(" + password + ":upper())":          "line 2: " + withheld,
		"assert(false, resources.S.data.password)": withheld,
		"return resources.None[" + password + "]":  "line 2: attempt to index a non-table object(nil)",
		"require(" + password + ")":                withheld,
		`error("the password is too short")`:       "the password is too short",
		`local x = "hunter2`:                       "unterminated string",
	})
}

// The renderer's tests have the limits of time and memory.
func TestLimits(t *testing.T) {
	wantFailures(t, nil, map[string]string{
		`local function f() return 1 + f() end f()`:      "stack overflow",
		"return " + strings.Repeat("#", 1_000_000) + "x": "nested too deeply",
		strings.Repeat(" ", limits.LuaCode):              "limit of 1 MiB",
	})
}

// gopher-lua's own functions get each of these wrong.
func TestReplacementsFollowLua(t *testing.T) {
	wantValues(t, map[string]string{
		`("my-app.v1"):match("^[%w-.]+$"), ("THE (quick) fox"):find("%f[%a]%a+", 4)`:                       "my-app.v1 6 10",
		`tostring(("a"):match("b")), (("a1"):gsub("%d", 2)), (("a.b"):gsub("%.", "%-"))`:                   "nil a2 a-b",
		`(function() local t = {} for i = 1, 100000 do t[i] = "x" end return #table.concat(t, ",") end)()`: "199999",
	})
}
