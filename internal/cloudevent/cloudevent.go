// Package cloudevent reads CloudEvents 1.0 from other systems, with errors that say what is wrong.
package cloudevent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"

	"github.com/tenderfleet/tender/internal/limits"
)

// Structured reads an event in the JSON format.
func Structured(data []byte) (*event.Event, error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	// The SDK's parser passes over what follows an event, and panics on some of version 0.3.
	var head struct {
		SpecVersion json.RawMessage `json:"specversion"`
		ContentType json.RawMessage `json:"datacontenttype"`
	}
	switch err := json.Unmarshal(data, &head); {
	case errors.As(err, new(*json.UnmarshalTypeError)):
		return nil, errors.New("the message is not one JSON object; send a batch over HTTP, as application/cloudevents-batch+json")
	case err != nil:
		return nil, fmt.Errorf("the message has no ce-specversion header, and is not JSON: %w", err)
	case string(head.SpecVersion) != `"1.0"`:
		return nil, versionError(string(head.SpecVersion))
	}
	e := new(event.Event)
	if jsonSuffix.Match(head.ContentType) {
		data = encodeData(data)
	}
	if err := unmarshal(data, e); err != nil {
		// The parser goes on to quote the text around the fault, which may be a Secret's.
		cause, _, _ := strings.Cut(err.Error(), ", error found in #")
		return nil, fmt.Errorf("the event cannot be read: %.300s", strings.TrimSpace(cause))
	}
	return e, validate(e)
}

var jsonSuffix = regexp.MustCompile(`(?i)^"[^;]*\+json\s*[;"]`)

// encodeData moves JSON data to data_base64. The format lets a type such as application/ld+json have it inline, and
// the SDK does not.
func encodeData(message []byte) []byte {
	var fields map[string]json.RawMessage
	if json.Unmarshal(message, &fields) != nil || len(fields["data"]) == 0 || fields["data"][0] == '"' {
		return message
	}
	fields["data_base64"], _ = json.Marshal([]byte(fields["data"])) // Bytes always have a JSON form.
	delete(fields, "data")
	encoded, _ := json.Marshal(fields) // They were JSON a moment ago.
	return encoded
}

func unmarshal(data []byte, e *event.Event) (err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("an attribute is given twice, or has the wrong type")
		}
	}()
	return e.UnmarshalJSON(data)
}

// Binary reads an event whose attributes are headers that start with ce-, in any case.
func Binary(header map[string][]string, data []byte) (*event.Event, error) {
	return binary(header, data, decodeNATS)
}

// decodeNATS undoes percent-encoding, which not every sender does. A source is a URI and has its own.
func decodeNATS(name, value string) (string, error) {
	if decoded, err := url.PathUnescape(value); err == nil && !isURI(name) {
		return decoded, nil
	}
	return value, nil
}

func binary(header map[string][]string, data []byte, decode func(name, value string) (string, error)) (*event.Event, error) {
	context := &event.EventContextV1{}
	e := &event.Event{Context: context, DataEncoded: data}
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(header)) {
		name, isAttribute := strings.CutPrefix(strings.ToLower(key), "ce-")
		if len(header[key]) == 0 || !isAttribute && name != "content-type" {
			continue
		}
		value, err := decode(name, header[key][0])
		if err == nil {
			err = set(context, name, value)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%.100s: %.300s", key, err.Error()))
		}
	}
	if len(problems) > 0 {
		return e, errors.Join(problems...)
	}
	return e, validate(e)
}

// IsBinary reports whether a message with these headers is in binary mode.
func IsBinary(header map[string][]string) (binary bool) {
	for key, values := range header {
		key = strings.ToLower(key)
		switch {
		case key == "content-type" && len(values) > 0 && strings.HasPrefix(strings.ToLower(values[0]), "application/cloudevents"):
			return false
		case key == "ce-specversion", key == "ce-type", key == "ce-id", key == "ce-source":
			binary = true
		}
	}
	return binary
}

func set(context *event.EventContextV1, name, value string) error {
	switch name {
	case "specversion":
		if value != event.CloudEventsVersionV1 {
			return versionError(value)
		}
		return nil
	case "id":
		context.ID = value
		return nil
	case "type":
		context.Type = value
		return nil
	case "source":
		return context.SetSource(value)
	case "subject":
		return context.SetSubject(value)
	case "datacontenttype", "content-type":
		return context.SetDataContentType(value)
	case "dataschema":
		return context.SetDataSchema(value)
	case "data":
		return errors.New("is no attribute; the data is the message's body")
	case "time":
		at, err := types.ParseTime(value)
		return errors.Join(err, context.SetTime(at))
	}
	return context.SetExtension(name, value)
}

func versionError(given string) error {
	if given == "" {
		return errors.New(`specversion is required, and must be "1.0"`)
	}
	return fmt.Errorf(`specversion is %.40s, and must be the string "1.0"`, given)
}

func validate(e *event.Event) error {
	var problems []string
	for _, attribute := range [...]struct{ name, value string }{{"id", e.ID()}, {"source", e.Source()}, {"type", e.Type()}, {"subject", e.Subject()}} {
		switch {
		case strings.TrimSpace(attribute.value) == "" && attribute.name != "subject":
			problems = append(problems, attribute.name+" is required")
		case len(attribute.value) > limits.AttributeBytes:
			problems = append(problems, fmt.Sprintf("%s is longer than %d bytes", attribute.name, limits.AttributeBytes))
		}
	}
	// An event is passed on with its time in UTC.
	if year := e.Time().UTC().Year(); year < 0 || year > 9999 {
		problems = append(problems, "time is outside the years 0 to 9999")
	}
	if given := e.DataContentType(); given != "" {
		if _, _, err := mime.ParseMediaType(given); err != nil {
			problems = append(problems, fmt.Sprintf("datacontenttype %.100q is no media type", given))
		}
	}
	if len(problems) > 0 {
		return errors.New(strings.Join(problems, "; "))
	}
	return nil
}

// Extension returns an extension attribute as text, whatever its type, or "".
func Extension(e *event.Event, name string) string {
	value, given := e.Extensions()[name]
	if !given {
		return ""
	}
	text, _ := types.Format(value) // An event holds only values that have a text form.
	return text
}

// Text returns the event's data. A JSON string stands for its content, which is how YAML comes in a structured event
// that names no other content type.
func Text(e *event.Event) []byte {
	var text string
	if data := bytes.TrimSpace(e.Data()); bytes.HasPrefix(data, []byte(`"`)) && json.Unmarshal(data, &text) == nil {
		return []byte(text)
	}
	return e.Data()
}
