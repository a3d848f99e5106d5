package sandbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: None
  users: [` + adminUser + `, "system:apiserver"]
- level: Metadata
`

// Request is one request as the API server recorded it. A watch appears when it starts.
type Request struct {
	User string
	// As is whom the user has impersonated, if anybody.
	As string
	// Verb is get, list, watch, create, update, patch, delete or deletecollection.
	Verb string
	URI  string
	// Resource is a plural such as configmaps. It is empty for discovery and /version.
	Resource  string
	Namespace string
	Name      string
	Code      int
	Received  time.Time
	// Answered is when the answer was complete, or for a watch when it began.
	Answered time.Time
}

// AuditLog reads an API server's audit log. It is safe for concurrent use.
type AuditLog struct {
	path string

	mu     sync.Mutex
	offset int64
	byUser map[string]Requests
}

// By returns the user's answered requests, in the order of their arrival.
func (l *AuditLog) By(user string) (Requests, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.readOn(); err != nil {
		return nil, fmt.Errorf("read the audit log: %w", err)
	}
	return slices.SortedStableFunc(slices.Values(l.byUser[user]), func(a, b Request) int {
		return a.Received.Compare(b.Received)
	}), nil
}

func (l *AuditLog) readOn() error {
	file, err := os.Open(l.path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Seek(l.offset, io.SeekStart); err != nil {
		return err
	}
	fresh, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	if l.byUser == nil {
		l.byUser = map[string]Requests{}
	}
	for line := range bytes.Lines(fresh[:bytes.LastIndexByte(fresh, '\n')+1]) {
		var event struct {
			Stage, Verb, RequestURI  string
			User, ImpersonatedUser   struct{ Username string }
			ObjectRef                struct{ Resource, Namespace, Name string }
			ResponseStatus           struct{ Code int }
			RequestReceivedTimestamp time.Time
			StageTimestamp           time.Time
		}
		if err := json.Unmarshal(line, &event); err != nil {
			return err
		}
		l.offset += int64(len(line))
		if event.Verb == "watch" && event.Stage != "ResponseStarted" {
			continue
		}
		user := event.User.Username
		l.byUser[user] = append(l.byUser[user], Request{
			User: user, As: event.ImpersonatedUser.Username, Verb: event.Verb, URI: event.RequestURI, Code: event.ResponseStatus.Code,
			Resource: event.ObjectRef.Resource, Namespace: event.ObjectRef.Namespace, Name: event.ObjectRef.Name,
			Received: event.RequestReceivedTimestamp, Answered: event.StageTimestamp,
		})
	}
	return nil
}

// Requests is a list with filters that chain.
type Requests []Request

// Where keeps the requests for which keep is true.
func (rs Requests) Where(keep func(Request) bool) Requests {
	return slices.DeleteFunc(slices.Clone(rs), func(r Request) bool { return !keep(r) })
}

// Verbs keeps the requests with one of the verbs.
func (rs Requests) Verbs(verbs ...string) Requests {
	return rs.Where(func(r Request) bool { return slices.Contains(verbs, r.Verb) })
}

// Writes keeps the attempts to change something, successful or not. A dry run is none. Nor is a forced apply that
// got a conflict, which is how Tender finds out that an object it would create exists.
func (rs Requests) Writes() Requests {
	return rs.Verbs("create", "update", "patch", "delete", "deletecollection").Where(func(r Request) bool {
		foundExisting := r.Code == http.StatusConflict && strings.Contains(r.URI, "force=true")
		return !foundExisting && !strings.Contains(r.URI, "dryRun=")
	})
}

// Reads keeps gets, lists and watches.
func (rs Requests) Reads() Requests { return rs.Verbs("get", "list", "watch") }

// Succeeded keeps the requests that the server carried out.
func (rs Requests) Succeeded() Requests {
	return rs.Where(func(r Request) bool { return r.Code/100 == 2 })
}

// Since keeps the requests that arrived after the moment.
func (rs Requests) Since(moment time.Time) Requests {
	return rs.Where(func(r Request) bool { return r.Received.After(moment) })
}

// In keeps the requests for objects in the namespace.
func (rs Requests) In(namespace string) Requests {
	return rs.Where(func(r Request) bool { return r.Namespace == namespace })
}

// On keeps the requests for one resource, such as configmaps.
func (rs Requests) On(resource string) Requests {
	return rs.Where(func(r Request) bool { return r.Resource == resource })
}

// Names lists the name of each request's object, in order.
func (rs Requests) Names() []string {
	names := make([]string, len(rs))
	for i, r := range rs {
		names[i] = r.Name
	}
	return names
}

// String has one line for each request.
func (rs Requests) String() string {
	var text strings.Builder
	for _, r := range rs {
		fmt.Fprintf(&text, "%s %d %s %s (%s)\n", r.Received.Format("15:04:05.000000"), r.Code, r.Verb, r.URI, r.Name)
	}
	return text.String()
}
