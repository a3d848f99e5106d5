package template

import (
	"math"
	"reflect"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxComparisons is a few seconds of work. A call cannot be interrupted, so a longer one must not begin.
const maxComparisons = 1e9

// predict bounds the result of the functions that can give far more than they are given.
func (b *budget) predict(name string, args []reflect.Value) float64 {
	number := func(i int) float64 { return float64(args[i].Int()) }
	length := func(i int) float64 { return float64(args[i].Len()) }
	count := func(i int, part string) float64 { return float64(strings.Count(args[i].String(), part)) }

	switch name {
	case "repeat":
		return number(0) * length(1)
	case "indent", "nindent":
		return number(0)*(count(1, "\n")+1) + length(1)
	case "randAlpha", "randAlphaNum", "randAscii", "randNumeric", "randBytes":
		return number(0) * slotSize
	case "until":
		return math.Abs(number(0)) * slotSize
	case "untilStep":
		return sequenceSize(number(0), number(1), number(2))
	case "seq":
		return seqSize(args[0].Interface().([]int))
	case "replace":
		return count(2, args[0].String())*(length(1)-length(0)) + length(2)
	case "wrapWith":
		// A line may be broken early, at a space, but no two lines in a row are.
		return (2*length(2)/max(number(0), 1)+1)*length(1) + length(2)
	case "join":
		return length(0) * float64(elements(args[1]))
	case "split", "splitList", "splitn":
		return count(len(args)-1, args[0].String()) * 3 * slotSize
	case "regexFindAll", "mustRegexFindAll", "regexSplit", "mustRegexSplit":
		return b.matches(args[0].String(), args[1].String()) * slotSize
	case "regexReplaceAll", "mustRegexReplaceAll", "regexReplaceAllLiteral", "mustRegexReplaceAllLiteral":
		return b.matches(args[0].String(), args[1].String())*length(2) + (count(2, "$")+1)*length(1)
	case "printf":
		return b.formatSize(args[0].String(), args[1].Interface().([]any))
	case "fromYaml", "fromYamlArray":
		return b.expandedSize(args[0].String())
	case "fromToml":
		// The parser recurses at each bracket, and copies the key's path at each dot.
		return (count(0, "[") + count(0, "{") + count(0, ".")) * 4096
	}
	return 0
}

// comparisons bounds the work of the functions whose time is a product of their arguments' sizes.
func comparisons(name string, args []reflect.Value) float64 {
	const perDeepEqual = 40
	switch {
	case name == "uniq", name == "mustUniq":
		return math.Pow(float64(elements(args[0])), 2) * perDeepEqual
	case name == "without", name == "mustWithout":
		return float64(elements(args[0])) * float64(args[1].Len()) * perDeepEqual
	case name == "trimAll", name == "trimall":
		return float64(args[0].Len()) * float64(args[1].Len())
	case strings.Contains(strings.ToLower(name), "regex") && len(args) > 1:
		return regexpSize(args[0].String()) * float64(args[1].Len()) * 4
	}
	return 0
}

func elements(list reflect.Value) int {
	list = list.Elem()
	if list.Kind() == reflect.Slice {
		return list.Len()
	}
	return 0
}

func sequenceSize(start, stop, step float64) float64 {
	// A counter that overflows never reaches its end.
	if math.Abs(stop)+math.Abs(step) >= math.MaxInt64 {
		return math.Inf(1)
	}
	if step == 0 {
		return 0
	}
	return (stop - start) / step * slotSize
}

func seqSize(params []int) float64 {
	if len(params) == 0 {
		return 0
	}
	start, stop, step := 1.0, float64(params[len(params)-1]), 1.0
	if len(params) > 1 {
		start = float64(params[0])
	}
	if len(params) == 3 {
		step = float64(params[1])
	}
	return 4 * math.Abs(sequenceSize(start, stop, step))
}

func regexpSize(pattern string) float64 {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return 0
	}
	return float64(len(program.Inst))
}

// matches bounds how often a pattern occurs. It counts only in long text, where the bound by length would be too crude.
func (b *budget) matches(pattern, text string) float64 {
	const short = 256
	if len(text) < short {
		return float64(len(text) + 1)
	}
	re, err := regexp.Compile(pattern)
	if err != nil {
		return 0
	}
	var n float64
	re.ReplaceAllStringFunc(text, func(string) string {
		// Each search may read to the end of the text, so this pass also shows that the real one will finish.
		if err := b.checkTime(); err != nil {
			panic(err)
		}
		n++
		return ""
	})
	return n
}

var formatVerb = regexp.MustCompile(`%[-+# 0-9.*\[\]]*`)

// formatSize bounds what fmt.Sprintf makes of widths and of arguments that it uses more than once.
func (b *budget) formatSize(format string, args []any) float64 {
	const widestStar = 1e6 // fmt ignores a larger one.
	largest, widest := 0, 1
	for _, arg := range args {
		size, _ := b.measure(arg)
		largest = max(largest, size)
		if _, isText := arg.(string); !isText {
			// A width pads every element of a list or map.
			widest = max(widest, size/slotSize)
		}
	}
	var size float64
	for _, verb := range formatVerb.FindAllString(format, -1) {
		padding := float64(strings.Count(verb, "*")) * widestStar
		for digits := range strings.FieldsFuncSeq(verb, func(r rune) bool { return r < '0' || r > '9' }) {
			width, _ := strconv.ParseFloat(digits, 64)
			padding += width
		}
		size += padding * float64(widest)
		if strings.Contains(verb, "[") {
			size += float64(largest)
		}
	}
	return size
}

// expandedSize bounds YAML once its aliases are written out.
func (b *budget) expandedSize(text string) float64 {
	const nodeSize = 8 * slotSize
	nodes := float64(strings.Count(text, ",")+strings.Count(text, "\n")) * nodeSize
	var root yaml.Node
	if b.checkSize(nodes) != nil || !strings.Contains(text, "*") || yaml.Unmarshal([]byte(text), &root) != nil {
		return nodes
	}
	sizes := map[*yaml.Node]float64{}
	var sizeOf func(*yaml.Node) float64
	sizeOf = func(n *yaml.Node) float64 {
		if n.Alias != nil {
			return sizes[n.Alias]
		}
		size := float64(slotSize + len(n.Value))
		for _, child := range n.Content {
			size += sizeOf(child)
		}
		sizes[n] = size
		return size
	}
	return sizeOf(&root)
}
