package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/cloudevent"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// attributeRoom is what a structured event may need beyond twice its data.
const attributeRoom = 64 << 10

// parsedEvent is one event of a request. With a refusal, the event is as much as could be read, or nil.
type parsedEvent struct {
	event   *event.Event
	refusal *failure
}

func sendsObjects(holder auth.Holder) bool {
	return holder.Role == api.RoleAdmin || holder.Role == api.RoleTenant || holder.Objects != nil && len(holder.Objects.Kinds) > 0
}

// readEvents reads any of the three modes of the HTTP binding.
func readEvents(w http.ResponseWriter, r *http.Request, holder auth.Holder) (events []parsedEvent, batch bool, err error) {
	largest := int64(limits.PlainBatchBytes)
	if sendsObjects(holder) {
		largest = largestRequest
	}
	body, err := readBody(w, r, largest)
	if err != nil {
		return nil, false, err
	}
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // A bad media type is refused below, where it matters.
	switch {
	case mediaType == event.ApplicationCloudEventsBatchJSON:
		events, err = readBatch(body, holder)
		return events, true, err
	case cloudevent.IsBinary(r.Header):
		return []parsedEvent{readBinary(r.Header, body, holder)}, false, nil
	case strings.HasPrefix(mediaType, "application/cloudevents") && mediaType != event.ApplicationCloudEventsJSON:
		return nil, false, refuse(contract.Malformed, "of the event formats Tender reads only JSON, and not %.100s", mediaType).withStatus(http.StatusUnsupportedMediaType)
	}
	return []parsedEvent{readStructured(body, holder)}, false, nil
}

func readBatch(body []byte, holder auth.Holder) (events []parsedEvent, err error) {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, byteOrderMark)))
	if opening, _ := decoder.Token(); opening != json.Delim('[') {
		return nil, refuse(contract.Malformed, "a batch is a JSON array of events")
	}
	for decoder.More() {
		var item json.RawMessage
		if err := decoder.Decode(&item); err != nil {
			return nil, refuse(contract.Malformed, "the batch is not JSON at its event %d: %v", len(events)+1, err)
		}
		if len(events) == limits.BatchEvents {
			return nil, refuse(contract.TooLarge, "a batch may have %d events", limits.BatchEvents)
		}
		events = append(events, readStructured(item, holder))
	}
	if closing, _ := decoder.Token(); closing != json.Delim(']') || !atEnd(decoder) {
		return nil, refuse(contract.Malformed, "the batch is cut short, or something follows it")
	}
	return events, nil
}

func atEnd(decoder *json.Decoder) bool {
	_, err := decoder.Token()
	return errors.Is(err, io.EOF)
}

func readStructured(text []byte, holder auth.Holder) parsedEvent {
	e, err := cloudevent.Structured(text)
	if err != nil {
		return parsedEvent{e, refuse(contract.Malformed, "%v", err)}
	}
	return checkSize(e, len(text), holder)
}

func readBinary(header http.Header, body []byte, holder auth.Holder) parsedEvent {
	e, err := cloudevent.FromHTTP(header, body)
	if err != nil {
		return parsedEvent{e, refuse(contract.Malformed, "%v", err)}
	}
	// The SDK writes data of a JSON type into a structured event unchecked, where it could add attributes.
	e.DataBase64 = e.DataContentType() != event.ApplicationJSON || !json.Valid(body)
	if len(body) == 0 {
		e.DataEncoded, e.DataBase64 = nil, false
	}
	size := len(body)
	for name := range e.Extensions() {
		size += len(name) + len(cloudevent.Extension(e, name))
	}
	return checkSize(e, size, holder)
}

// checkSize refuses what the planner would refuse for its size, so that it never reaches the store.
func checkSize(e *event.Event, size int, holder auth.Holder) parsedEvent {
	largest, limitOf := contract.Type(e.Type()).Largest(), "one of its type"
	if !sendsObjects(holder) && largest > limits.ForeignEventBytes {
		largest, limitOf = limits.ForeignEventBytes, "one from a token with no grant for objects"
	}
	switch {
	case len(e.Data()) > largest:
		return parsedEvent{e, refuse(contract.TooLarge, "the event has %d bytes of data, and %s may have %d", len(e.Data()), limitOf, largest)}
	case size > 2*largest+attributeRoom:
		return parsedEvent{e, refuse(contract.TooLarge, "the event has %d bytes with its attributes, and %s may have %d", size, limitOf, 2*largest+attributeRoom)}
	}
	return parsedEvent{event: e}
}
