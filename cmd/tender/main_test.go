package main

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// patience only keeps a broken script from hanging.
const patience = time.Minute

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"tender": main}) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("TENDER_HOME", env.WorkDir+"/home")
			env.Setenv("TENDER_NATS_LISTEN", "127.0.0.1:0")
			// No deployer, so that no script reaches for a cluster that it has not set up.
			env.Setenv("TENDER_SERVICES", "planner,status")
			env.Values[processes{}] = map[string]*exec.Cmd{}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"start": start, "await": await, "signal": signalProcess, "http": httpGet, "apiserver": apiServer,
		},
	})
}

type processes struct{}

// start NAME ARGS... runs tender in the background, writing to NAME.out and NAME.err.
func start(ts *testscript.TestScript, _ bool, args []string) {
	create := func(name string) *os.File {
		file, err := os.Create(ts.MkAbs(name))
		ts.Check(err)
		ts.Defer(func() { _ = file.Close() })
		return file
	}
	cmd := exec.Command("tender", args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), create(args[0]+".out"), create(args[0]+".err")
	for _, name := range []string{"TENDER_HOME", "TENDER_NATS_LISTEN", "TENDER_SERVICES", "GOCOVERDIR"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	ts.Check(cmd.Start())
	ts.Value(processes{}).(map[string]*exec.Cmd)[args[0]] = cmd
	ts.Defer(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
}

// await FILE PATTERN waits until the file matches, and sets a variable for each named group.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[1])
	for limit := time.Now().Add(patience); time.Now().Before(limit); time.Sleep(10 * time.Millisecond) {
		if groups := pattern.FindStringSubmatch(ts.ReadFile(args[0])); groups != nil {
			for i, name := range pattern.SubexpNames() {
				if name != "" {
					ts.Setenv(name, groups[i])
				}
			}
			return
		}
	}
	ts.Fatalf("%s never matched; it holds:\n%s", args[0], ts.ReadFile(args[0]))
}

// signal NAME INT|TERM|KILL ends a process, which must exit with 0 unless the command is negated.
func signalProcess(ts *testscript.TestScript, negated bool, args []string) {
	cmd := ts.Value(processes{}).(map[string]*exec.Cmd)[args[0]]
	ts.Check(cmd.Process.Signal(map[string]os.Signal{"INT": os.Interrupt, "TERM": syscall.SIGTERM, "KILL": os.Kill}[args[1]]))
	if err := cmd.Wait(); (err != nil) != negated {
		ts.Fatalf("%s ended with %v:\n%s", args[0], err, ts.ReadFile(args[0]+".err"))
	}
}

// http URL prints the status of a GET.
func httpGet(ts *testscript.TestScript, _ bool, args []string) {
	response, err := http.Get(args[0])
	ts.Check(err)
	defer response.Body.Close()
	fmt.Fprintln(ts.Stdout(), response.Status)
}

// apiserver KUBECONFIG CA starts a server that takes the token "good-token" and knows only /api. It puts the address
// in the place of SERVER in the kubeconfig, and writes its certificate.
func apiServer(ts *testscript.TestScript, _ bool, args []string) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.Header.Get("Authorization") != "Bearer good-token":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path != "/api":
			w.WriteHeader(http.StatusForbidden)
		default:
			fmt.Fprint(w, `{"kind":"APIVersions","versions":["v1"]}`)
		}
	}))
	ts.Defer(server.Close)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(ts.ReadFile(args[0]), "SERVER", server.URL)), 0o600))
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
}
