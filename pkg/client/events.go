package client

import (
	"encoding/json"

	"github.com/cloudevents/sdk-go/v2/event"
)

// Apply makes the event that stores the documents, YAML or JSON, as one change. Tender accepts a source and id once,
// so name the cause, such as a pipeline and its run.
func Apply(source, id string, documents []byte) event.Event {
	return newEvent(source, id, "dev.tender.object.apply.v1", "application/yaml", documents)
}

// Delete makes the event that deletes the objects which the documents name, as one change.
func Delete(source, id string, documents []byte) event.Event {
	return newEvent(source, id, "dev.tender.object.delete.v1", "application/yaml", documents)
}

// ClusterLabels sets and removes labels of one cluster.
type ClusterLabels struct {
	// Namespace is "default" if it is empty.
	Namespace string            `json:"namespace,omitempty"`
	Name      string            `json:"name"`
	Set       map[string]string `json:"set,omitempty"`
	Remove    []string          `json:"remove,omitempty"`
}

// LabelCluster makes the event that edits a cluster's labels.
func LabelCluster(source, id string, labels ClusterLabels) event.Event {
	data, _ := json.Marshal(labels) // Strings always have a JSON form.
	return newEvent(source, id, "dev.tender.cluster.label.v1", event.ApplicationJSON, data)
}

func newEvent(source, id, eventType, contentType string, data []byte) event.Event {
	e := event.New()
	e.SetSource(source)
	e.SetID(id)
	e.SetType(eventType)
	e.SetDataContentType(contentType)
	// A file may be in UTF-16, which no JSON string can hold.
	e.DataEncoded, e.DataBase64 = data, contentType != event.ApplicationJSON
	return e
}
