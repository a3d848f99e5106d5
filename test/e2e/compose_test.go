package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/test/sandbox"
)

// launch starts what a container would, with no environment but the given one.
func (f *fleet) launch(name string, command, environment []string) *sandbox.Process {
	f.t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = environment
	process, err := sandbox.StartProcess(cmd, filepath.Join(f.tender.Dir, name+".log"))
	f.must(err)
	f.servers = append(f.servers, &sandbox.Server{Process: process})
	return process
}

// awaitProcess is eventually for something that a process must stay alive for.
func (f *fleet) awaitProcess(process *sandbox.Process, check func() error) {
	f.t.Helper()
	f.eventually(func() error {
		if process.Exited() {
			f.t.Fatalf("a process has ended:\n%s", process.Log())
		}
		return check()
	})
}

// useNATS points the CLI at a server that the fleet did not start.
func (f *fleet) useNATS(url, token string) {
	f.t.Helper()
	f.must(os.MkdirAll(f.tender.Home(), 0o700))
	for name, content := range map[string]string{"url": url, "token": token} {
		f.must(os.WriteFile(filepath.Join(f.tender.Home(), name), []byte(content), 0o600))
	}
}

func TestComposeHasNoDefaultSecrets(t *testing.T) {
	f := newStoppedFleet(t)
	for lacking, given := range map[string]string{"TENDER_NATS_TOKEN": "NATS_ROUTE_PASSWORD", "NATS_ROUTE_PASSWORD": "TENDER_NATS_TOKEN"} {
		_, err := sandbox.ReadCompose(t.Context(), suite.box.Tools, given+"=secret", lacking+"=")
		f.mentions(fmt.Sprint(err), "required variable "+lacking)
	}
}

func TestComposeCommandsDeployAProfile(t *testing.T) {
	f := newStoppedFleet(t)
	nats, err := sandbox.StartNATS(t.Context(), f.tender.Dir)
	f.must(err)
	t.Cleanup(nats.Close)
	if deployer := nats.Compose["deployer"]; deployer.ContainerName != "" || len(deployer.Ports) > 0 {
		t.Error("a service with a container name or a published port cannot be scaled")
	}

	// A collector of the test's own stands in for the viewer's image.
	collector, err := sandbox.NewCollector()
	f.must(err)
	t.Cleanup(collector.Close)
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT"

	var processes []*sandbox.Process
	for name, service := range nats.Compose {
		for _, port := range service.Ports {
			equal(f, "the address of a port of "+name, port.HostIP, "127.0.0.1")
		}
		if strings.HasPrefix(name, "nats-") || name == "traces" {
			continue
		}
		equal(f, "the collector of "+name, service.Environment[endpoint], "http://traces:4318")
		delete(service.Environment, endpoint)
		environment := append(nats.Localize(service.Environment), collector.Variables(sandbox.OTLPOverHTTP)...)
		command := []string{suite.binary}
		for _, argument := range service.Command {
			command = append(command, strings.Replace(argument, "0.0.0.0:8080", "127.0.0.1:0", 1))
		}
		for replica := range max(service.Scale, 1) {
			processes = append(processes, f.launch(fmt.Sprint(name, replica), command, environment))
		}
	}
	for _, process := range processes {
		f.awaitProcess(process, func() error { return missing(process.Log(), " is ready") })
	}

	f.useNATS(nats.Nodes[0].URL(), nats.Token)
	c := f.addCluster("a", bare)
	f.deploy(addon("web", "1", everywhere), chartProfile(release{name: "db"}, dependsOn("web")))
	c.want(values{"web": "1", "db": "default"})
	for _, process := range processes {
		f.must(process.Stop())
		f.omits(process.Log(), nats.Token)
	}
	f.wantPaths(collector.Spans(), "admit > job > unit > helm")
}
