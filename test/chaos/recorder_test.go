package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/tenderfleet/tender/test/sandbox"
)

// bookmark is a ConfigMap of the test's own. Its changes place the edits in a cluster's history, with no clock.
const bookmark = "bookmark"

// recorder records every change to the ConfigMaps of one cluster. The audit log says who wrote, but not what.
type recorder struct {
	*sandbox.Cluster

	// rounds gives the history of each round as it ends, and is closed if the watch fails.
	rounds chan []event
	marks  int
}

func newRecorder(ctx context.Context, server *sandbox.Cluster) (*recorder, error) {
	core := server.Client.CoreV1()
	if _, err := core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	first, err := core.ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: bookmark}}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, first.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: core.ConfigMaps(namespace).Watch})
	if err != nil {
		return nil, err
	}
	w := &recorder{Cluster: server, rounds: make(chan []event, 1)}
	go w.record(watcher.ResultChan())
	return w, nil
}

func (w *recorder) record(changes <-chan watch.Event) {
	defer close(w.rounds)
	var history []event
	sent := 0
	for change := range changes {
		switch object, ok := change.Object.(*corev1.ConfigMap); {
		case !ok:
			return
		case object.Name != bookmark:
			value, _ := strconv.Atoi(object.Data["value"]) // Any other text counts as 0, which nothing wants.
			history = append(history, event{object: object.Name, value: value, deleted: change.Type == watch.Deleted, sent: sent})
		case object.Data["next"] == "edit":
			sent++
		default:
			w.rounds <- history
			history, sent = nil, 0
		}
	}
}

func (w *recorder) mark(ctx context.Context, next string) error {
	w.marks++
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: bookmark}, Data: map[string]string{"next": next, "count": strconv.Itoa(w.marks)}}
	_, err := w.Client.CoreV1().ConfigMaps(namespace).Update(ctx, object, metav1.UpdateOptions{})
	return err
}

// announceEdit must return before the edit is sent.
func (w *recorder) announceEdit(ctx context.Context) error { return w.mark(ctx, "edit") }

// endRound returns the history since the round before.
func (w *recorder) endRound(ctx context.Context) ([]event, error) {
	if err := w.mark(ctx, "round"); err != nil {
		return nil, err
	}
	history, ok := <-w.rounds
	if !ok {
		return nil, errors.New("the watch has lost its place")
	}
	return history, nil
}

// releases lists the Helm releases, sorted. One whose last revision is not deployed has that status after its name.
func (w *recorder) releases(ctx context.Context) (names []string, err error) {
	records, err := w.Client.CoreV1().Secrets(namespace).List(ctx, metav1.ListOptions{LabelSelector: "owner=helm"})
	if err != nil {
		return nil, err
	}
	last, status := map[string]int{}, map[string]string{}
	for _, record := range records.Items {
		name := record.Labels["name"]
		if revision, _ := strconv.Atoi(record.Labels["version"]); revision > last[name] {
			last[name], status[name] = revision, record.Labels["status"]
		}
	}
	for name := range last {
		if status[name] != "deployed" {
			name = fmt.Sprintf("%s (%s)", name, status[name])
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return names, nil
}
