package triggers

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cloudevents/sdk-go/v2/event"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const labelPrefix = catalog.TriggerLabelPrefix

// keep returns an event as a record holds it, and as templates see it.
func keep(e *event.Event) (api.RecordedEvent, error) {
	head := event.Event{Context: e.Context}
	encoded, err := head.MarshalJSON()
	fields := map[string]json.RawMessage{}
	if err == nil {
		err = json.Unmarshal(encoded, &fields)
	}
	if err != nil {
		return api.RecordedEvent{}, err
	}
	media := strings.ToLower(e.DataMediaType())
	isJSON := strings.HasSuffix(media, "/json") || strings.HasSuffix(media, "+json")
	data := bytes.TrimPrefix(e.Data(), []byte("\uFEFF"))
	switch {
	case len(data) == 0:
	case (isJSON || media == "") && json.Unmarshal(data, new(any)) == nil:
		if depthOf(data) > limits.EventDepth {
			return api.RecordedEvent{}, fmt.Errorf("is nested more than %d levels deep", limits.EventDepth)
		}
		fields["data"] = data
	case isJSON:
		return api.RecordedEvent{}, errors.New("is not JSON, though its datacontenttype says so")
	case utf8.Valid(data):
		fields["data"] = wire.Canonical(string(data))
	default:
		fields["data_base64"] = wire.Canonical(e.Data())
	}
	// The store gives back bytes that are not UTF-8 as U+FFFD, and the identity's next event must still find this one.
	return api.RecordedEvent{Source: string([]rune(e.Source())), Subject: string([]rune(e.Subject())), CloudEvent: wire.Canonical(fields)}, nil
}

// depthOf reads the text, since the parsed value has only the last of a key that is given twice.
func depthOf(valid []byte) (most int) {
	tokens := json.NewDecoder(bytes.NewReader(valid))
	level := 0
	for {
		token, err := tokens.Token()
		switch {
		case err != nil:
			return most
		case token == json.Delim('['), token == json.Delim('{'):
			level++
			most = max(most, level)
		case token == json.Delim(']'), token == json.Delim('}'):
			level--
		}
	}
}

func decode(e api.RecordedEvent) (fields map[string]any) {
	_ = json.Unmarshal(e.CloudEvent, &fields) // keep has read it before.
	return fields
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// slug is the start of a text, as far as it can be part of a name, and a dash.
func slug(text string) string {
	const longest = 22
	text = strings.Trim(notInName.ReplaceAllString(strings.ToLower(text), "-"), "-")
	return strings.TrimPrefix(strings.TrimRight(text[:min(len(text), longest)], "-")+"-", "-")
}

// newRecord returns an empty record. Its name begins with the trigger's and with readable, and ends in a digest of the
// trigger, the cluster and the rest of its identity. The cluster is the zero key if there is none.
func newRecord(t *api.EventTrigger, cluster api.Key, readable string, identity ...string) *api.EventRecord {
	identity = append([]string{t.Name, string(cluster.Kind), cluster.Namespace, cluster.Name}, identity...)
	labels := map[string]string{api.LabelEventTrigger: catalog.LabelValue(t.Name)}
	if cluster != (api.Key{}) {
		labels[catalog.LabelSourceNamespace], labels[catalog.LabelSourceName] = cluster.Namespace, catalog.LabelValue(cluster.Name)
		labels[catalog.LabelSourceType] = catalog.ClusterType(cluster)
	}
	return &api.EventRecord{
		TypeMeta:   api.KindEventRecord.TypeMeta(),
		ObjectMeta: metav1.ObjectMeta{Name: slug(t.Name) + slug(readable) + string(wire.Sum(wire.Canonical(identity))[:16]), Labels: labels},
		Spec:       api.EventRecordSpec{Trigger: t.Name, Cluster: cluster},
	}
}

// eventRecord returns the record that an event belongs in, still empty.
func eventRecord(t *api.EventTrigger, cluster api.Key, e api.RecordedEvent) *api.EventRecord {
	if !t.Spec.OneForEvent {
		return newRecord(t, cluster, cluster.Name)
	}
	record := newRecord(t, cluster, e.Subject, e.Source, e.Subject)
	record.Labels[catalog.LabelEventOrigin], record.Labels[catalog.LabelEventSubject] = catalog.LabelValue(e.Source), catalog.LabelValue(e.Subject)
	return record
}

// resourceRecord returns the record of one match, still empty.
func resourceRecord(t *api.EventTrigger, cluster api.Key, match api.RecordedResource) *api.EventRecord {
	id := catalog.IdentityOf(match)
	record := newRecord(t, cluster, id.Name, id.Group, id.Kind, id.Namespace, id.Name)
	labelResource(record, match)
	return record
}

func labelResource(record *api.EventRecord, match api.RecordedResource) {
	record.Labels[catalog.LabelResourceName] = catalog.LabelValue(match.Name)
	if match.Namespace != "" {
		record.Labels[catalog.LabelResourceNamespace] = catalog.LabelValue(match.Namespace)
	}
}

func recordKey(t *api.EventTrigger, cluster api.Key, e api.RecordedEvent) api.Key {
	return api.KeyOf(eventRecord(t, cluster, e))
}

// nextRecord returns the record that follows old, which may be nil, once an event has come. With forget the event only
// ends its identity, and the result is nil if nothing else is left.
func nextRecord(t *api.EventTrigger, cluster api.Key, old *api.EventRecord, e api.RecordedEvent, forget bool) *api.EventRecord {
	record := eventRecord(t, cluster, e)
	if old != nil {
		record.Spec, record.Status = old.Spec, old.Status
		record.Spec.Events = slices.Clone(old.Spec.Events)
	}
	events := &record.Spec.Events
	at, known := slices.BinarySearchFunc(*events, e, func(a, b api.RecordedEvent) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Subject, b.Subject))
	})
	if known {
		*events = slices.Delete(*events, at, at+1)
	}
	if !forget {
		*events = slices.Insert(*events, at, e)
	}
	if isEmpty(&record.Spec) {
		return nil
	}
	return record
}

// hasMatches reports whether a record holds anything that follows from a cluster's objects.
func hasMatches(spec *api.EventRecordSpec) bool {
	return len(spec.Resources) > 0 || spec.LeftOut > 0 || spec.Unconfirmed
}

func isEmpty(spec *api.EventRecordSpec) bool { return len(spec.Events) == 0 && !hasMatches(spec) }

// sizeOf is the bytes of a record's events and objects. It may be nil.
func sizeOf(record *api.EventRecord) int {
	if record == nil {
		return 0
	}
	return sizeOfEvents(record.Spec.Events) + sizeOfMatches(record.Spec.Resources)
}

func sizeOfEvents(events []api.RecordedEvent) (size int) {
	for _, e := range events {
		size += len(e.CloudEvent)
	}
	return size
}

func sizeOfMatches(matches []api.RecordedResource) (size int) {
	for _, match := range matches {
		size += len(match.Kind) + len(match.Namespace) + len(match.Name) + len(match.Object)
	}
	return size
}
