package template

import "testing"

// The end-to-end tests compare the same with the helm command.
func TestNumbersAreConvertedAsInHelm(t *testing.T) {
	const second = `((toDate "05" "01").Sub (toDate "05" "00"))`
	for text, want := range map[string]string{
		`int "1.5"`: "0", `int64 "-2.9"`: "0", `int "1."`: "0", `int ".0"`: "0", `int "2.00"`: "2", `int "0x10.0"`: "16", `int "010"`: "8", `int 1.5`: "1",
		`int nil`: "0", `int true`: "1", `int ""`: "0", `int (list 1)`: "0", `int (toDate "01" "03").Month`: "3", "int " + second: "0", "float64 " + second: "0",
		`add "1.5" 1 "2.5"`: "1", `add`: "0", `add1 "1.5"`: "1", `sub 3 "1.5"`: "3", `mul 3 "1.5"`: "0", `div "4.5" 2`: "0", `mod "5.5" 2`: "0",
		`max "7.5" 2`: "2", `biggest 2 "7.5"`: "2", `min 2 "7.5"`: "0", `slice (list 1 2) "1.5"`: "[1 2]", `mustSlice (list 1 2) 1`: "[2]",
		`float64 "1.5"`: "1.5", `addf "1.5" 1 nil`: "2.5", `round "1.26" 1`: "1.3", `round 1.26 1 0.7`: "1.2", `ceil "1.5"`: "2",
	} {
		if got, err := Render("text", "{{ "+text+" }}", testScope()); err != nil || got != want {
			t.Errorf("%s gave %q, %v; want %s", text, got, err, want)
		}
	}
}
