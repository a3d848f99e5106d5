package template

import "github.com/tenderfleet/tender/pkg/api"

// Check finds what would fail a template whatever it is given: its syntax, and functions that exist nowhere. It runs
// nothing.
func Check(name, text string) *Error {
	if !Has(text) {
		return nil
	}
	p, err := compile(text)
	if err == nil {
		_, err = newRun(environment{full: true}).functions(p, text)
	}
	if err != nil {
		return explain(name, err)
	}
	return nil
}

// CheckChart is Check for each field that RenderChart renders. An error's Name is its field.
func CheckChart(entry api.HelmChart) (faults []*Error) {
	walkChart(entry, func(name, text string, _ bool) string {
		if fault := Check(name, text); fault != nil {
			faults = append(faults, fault)
		}
		return text
	})
	return faults
}
