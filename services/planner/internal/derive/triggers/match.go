package triggers

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/cloudevents/sdk-go/v2/event"
	"k8s.io/utils/lru"

	"github.com/tenderfleet/tender/internal/cloudevent"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Matches reports whether an event that was sent to a NATS subject is one of a source's.
func Matches(source *api.EventSource, natsSubject string, e *event.Event) bool {
	subjects := subjectsOf(natsSubject, e)
	return slices.ContainsFunc(source.Spec.MessagingMatchCriteria, func(c api.MessagingMatchCriteria) bool {
		return matches(c.CloudEventSource, e.Source()) && matches(c.CloudEventType, e.Type()) && matches(c.CloudEventSubject, e.Subject()) &&
			slices.ContainsFunc(subjects, func(subject string) bool { return matches(c.Subject, subject) })
	})
}

// subjectsOf leaves out Tender's own prefix, or a pattern such as "event" would match everything. Sveltos tests the
// subscription through which a message came, so a listener's event has that too.
func subjectsOf(natsSubject string, e *event.Event) []string {
	if original, viaListener := strings.CutPrefix(natsSubject, wire.ForeignEventPrefix); viaListener {
		if subscription := cloudevent.Extension(e, wire.ExtensionSubscription); subscription != "" {
			return []string{original, subscription}
		}
		return []string{original}
	}
	return []string{strings.TrimPrefix(natsSubject, wire.SentBy("", ""))}
}

// patterns only remembers what regexp.Compile would return again.
var patterns = sync.OnceValue(func() *lru.Cache { return lru.New(4096) })

func matches(pattern, text string) bool {
	if pattern == "" {
		return true
	}
	compiled, known := patterns().Get(pattern)
	if !known {
		var err error
		if compiled, err = regexp.Compile(pattern); err != nil {
			return false // Admission refuses it.
		}
		patterns().Add(pattern, compiled)
	}
	return compiled.(*regexp.Regexp).MatchString(text)
}
