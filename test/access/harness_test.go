// Package access tests tokens, events, the gateway and TLS on the tender binary. It needs no cluster.
package access

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/test/openapi"
	"github.com/tenderfleet/tender/test/sandbox"
)

const patience = 90 * time.Second

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "tender-access-")
	if err == nil {
		defer os.RemoveAll(dir)
		binary, err = sandbox.TenderBinary(context.Background(), dir)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

// site is one test's Tender. No deployer runs, so work for a cluster is never done.
type site struct {
	*testing.T
	tender   sandbox.Tender
	server   *sandbox.Server
	root     string
	contract *openapi.Contract
}

func newStoppedSite(t *testing.T) *site {
	t.Parallel()
	return &site{T: t, tender: sandbox.Tender{Binary: binary, Dir: t.TempDir()}}
}

func newSite(t *testing.T) *site {
	s := newStoppedSite(t)
	s.up()
	s.fetchContract()
	return s
}

func (s *site) up(flags ...string) {
	s.Helper()
	// A flag wins over its variable.
	s.tender.Env = append(s.tender.Env, "TENDER_SERVICES=planner,status,gateway")
	s.server = s.keep(s.tender.Up(s.Context(), flags...))
	s.root = strings.TrimSpace(string(get(os.ReadFile(filepath.Join(s.tender.Home(), "token")))(s)))
}

func (s *site) keep(server *sandbox.Server, err error) *sandbox.Server {
	s.Helper()
	s.must(err)
	s.Cleanup(func() {
		server.Kill()
		if s.Failed() || strings.Contains(server.Log(), "\ngoroutine ") {
			s.Errorf("log:\n%s", server.Log())
		}
	})
	return server
}

func (s *site) fetchContract() {
	s.contract = get(openapi.Fetch(http.DefaultClient, s.server.HTTP, s.root))(s)
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func get[T any](value T, err error) func(*site) T {
	return func(s *site) T { s.Helper(); s.must(err); return value }
}

func equal[T any](s *site, what string, got, want T) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (s *site) mentions(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Errorf("no %q in: %.2000s", part, text)
		}
	}
}

func (s *site) eventually(what string, holds func() bool) {
	s.Helper()
	for limit := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(limit) {
			s.Fatalf("waited in vain for %s", what)
		}
	}
}

// user runs the CLI with some variables.
type user struct {
	site      *site
	variables []string
}

func (s *site) admin() user { return user{site: s} }

// elsewhere has no home to fall back on.
func (s *site) elsewhere(variables ...string) user {
	return user{s, append(variables, "TENDER_HOME="+s.TempDir())}
}

func (s *site) overHTTP(token string) user {
	return s.elsewhere("TENDER_SERVER="+s.server.HTTP, "TENDER_TOKEN="+token)
}

func (s *site) overNATS(token string) user {
	return s.elsewhere("TENDER_NATS="+s.server.NATS, "TENDER_TOKEN="+token)
}

func (u user) try(stdin, line string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var out, errs bytes.Buffer
	cmd := u.site.tender.Command(ctx, strings.Fields(line)...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(cmd.Env, u.variables...), strings.NewReader(stdin), &out, &errs
	err = cmd.Run()
	return out.String(), errs.String(), err
}

func (u user) pipe(stdin, line string) string {
	u.site.Helper()
	stdout, stderr, err := u.try(stdin, line)
	if err != nil {
		u.site.Fatalf("tender %s: %v\n%s%s", line, err, stdout, stderr)
	}
	return stdout
}

func (u user) run(line string) string { u.site.Helper(); return u.pipe("", line) }

// fail wants the command to end by itself, with an error that has the cause in it.
func (u user) fail(stdin, line, cause string) {
	u.site.Helper()
	stdout, stderr, err := u.try(stdin, line)
	code := 1
	if strings.HasPrefix(line, "plan ") {
		code = 2 // A plan's 1 says that something would change.
	}
	if exit, ended := errors.AsType[*exec.ExitError](err); !ended || exit.ExitCode() != code || !strings.Contains(stderr, cause) {
		u.site.Errorf("tender %s: %v, want %q\n%.1000s%.1000s", line, err, cause, stdout, stderr)
	}
}

func (s *site) token(name, flags string) string {
	s.Helper()
	return strings.TrimSpace(s.admin().run("token create " + name + " --role " + flags))
}

const granted = "publisher --grant-kinds ConfigMap,Profile --grant-namespaces shop"

// reply is a response that fits the contract.
type reply struct {
	*http.Response
	text string
	receipt
	Items []receipt
}

type receipt struct {
	State, Reason, Message string
	Verdict                struct {
		Sender, TraceID string
		Repeated        bool
		Change          int
	}
}

// call takes pairs of a header's name and value.
func (s *site) call(token, method, path, body string, headers ...string) reply {
	s.Helper()
	request := get(http.NewRequestWithContext(s.Context(), method, s.server.HTTP+path, strings.NewReader(body)))(s)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	s.must(err)
	defer response.Body.Close()
	r, text := reply{Response: response}, get(s.contract.Response(response))(s)
	r.text = string(text)
	if strings.HasPrefix(path, "/events") || strings.Contains(path, "receipt") {
		s.must(json.Unmarshal(text, &r.receipt))
		s.must(json.Unmarshal(text, &struct{ Items *[]receipt }{&r.Items}))
	}
	return r
}

func (s *site) want(r reply, status int, parts ...string) reply {
	s.Helper()
	if r.StatusCode != status {
		s.Errorf("%s %s: %s, want %d: %.1000s", r.Request.Method, r.Request.URL, r.Status, status, r.text)
	}
	s.mentions(r.text, parts...)
	return r
}

func (s *site) ask(token, question string) reply {
	s.Helper()
	return s.call(token, http.MethodGet, "/api/v1/"+question, "")
}

func (s *site) post(token, query, event string, headers ...string) reply {
	s.Helper()
	mode := "application/cloudevents+json"
	if strings.HasPrefix(event, "[") {
		mode = "application/cloudevents-batch+json"
	}
	return s.call(token, http.MethodPost, "/events"+query, event, append([]string{"Content-Type", mode}, headers...)...)
}

const applyType = "dev.tender.object.apply.v1"

// event is a structured one from the source /test.
func event(id, eventType, data string) string {
	return fmt.Sprintf(`{"specversion":"1.0","source":"/test","id":%q,"type":%q,"data":%s}`, id, eventType, data)
}

func batch(events ...string) string { return "[" + strings.Join(events, ",") + "]" }

func configMap(namespace, name, value string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":%q,"name":%q},"data":{"value":%q}}`, namespace, name, value)
}

// value is that of a stored configMap in the namespace shop.
func (s *site) value(name string) string {
	s.Helper()
	var stored struct{ Data struct{ Value string } }
	s.must(json.Unmarshal([]byte(s.admin().run("get cm -n shop -o json "+name)), &stored))
	return stored.Data.Value
}

const (
	secretValue = "correct-horse-battery-staple"
	secret      = `{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: db}, stringData: {password: ` + secretValue + `}}`
	cluster     = `{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: eu}}`
)
