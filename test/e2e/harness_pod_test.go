package e2e

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/test/sandbox"
	"github.com/tenderfleet/tender/test/sandbox/tools"
)

// localPod runs the commands of a pod's spec as processes, in place of a kubelet. Only host names, ports and folders change.
type localPod struct {
	host *cluster
	name string
	spec corev1.PodSpec
	// addresses has a loopback address for each port that the pod may listen on.
	addresses map[int32]string
	process   *sandbox.Process
}

func (c *cluster) newLocalPod(name string, spec corev1.PodSpec) *localPod {
	free := sandbox.FreeAddresses(4)
	return &localPod{host: c, name: name, spec: spec, addresses: map[int32]string{4222: free[0], 6222: free[1], 8222: free[2], 8080: free[3]}}
}

// start takes pairs of an address in the cluster and the one that stands in for it.
func (p *localPod) start(hosts ...string) {
	f := p.host.f
	f.t.Helper()
	for _, container := range p.spec.InitContainers {
		command, environment := p.prepare(container, hosts)
		cmd := exec.CommandContext(f.t.Context(), command[0], command[1:]...)
		cmd.Env = environment
		if r := execute(cmd, ""); r.code != 0 {
			f.t.Fatalf("init container %s: %s", container.Name, r)
		}
	}
	command, environment := p.prepare(p.spec.Containers[0], hosts)
	p.process = f.launch(p.name, command, environment)
}

func (p *localPod) prepare(container corev1.Container, hosts []string) (command, environment []string) {
	pairs := slices.Clone(hosts)
	for port, address := range p.addresses {
		pairs = append(pairs, fmt.Sprint("0.0.0.0:", port), address, fmt.Sprint("127.0.0.1:", port), address)
	}
	for _, mount := range container.VolumeMounts {
		pairs = append(pairs, mount.MountPath, p.folder(mount.Name))
	}
	local := strings.NewReplacer(pairs...)
	p.fillVolumes(local)
	command = container.Command
	if len(command) == 0 {
		command = []string{"tender"}
	}
	command = slices.Concat(command, container.Args)
	for i := range command {
		command[i] = local.Replace(command[i])
	}
	if command[0] == "tender" {
		command[0] = suite.binary
	}
	for name, value := range p.variables(container) {
		environment = append(environment, name+"="+local.Replace(value))
	}
	nats, err := suite.box.Tools.Path(p.host.f.t.Context(), tools.NATS)
	p.host.f.must(err)
	environment = append(environment, "PATH="+filepath.Dir(nats)+string(os.PathListSeparator)+os.Getenv("PATH"))
	if mounted := p.spec.AutomountServiceAccountToken; mounted == nil || *mounted {
		kubeconfig := p.accountKubeconfig()
		environment = append(environment, "TENDER_MANAGEMENT_KUBECONFIG="+kubeconfig, "TENDER_AGENT_KUBECONFIG="+kubeconfig)
	}
	return command, environment
}

func (p *localPod) folder(volume string) string {
	dir := filepath.Join(p.host.f.tender.Dir, p.name, volume)
	p.host.f.must(os.MkdirAll(dir, 0o700))
	return dir
}

func (p *localPod) fillVolumes(local *strings.Replacer) {
	for _, volume := range p.spec.Volumes {
		var files map[string]string
		if volume.ConfigMap != nil {
			files = p.host.configMap(volume.ConfigMap.Name).Data
		} else if secret := volume.Secret; secret != nil {
			files = p.host.secretData(secret.SecretName)
			maps.DeleteFunc(files, func(name, _ string) bool {
				return secret.Items != nil && !slices.ContainsFunc(secret.Items, func(item corev1.KeyToPath) bool { return item.Key == name })
			})
		}
		for name, content := range files {
			p.host.f.must(os.WriteFile(filepath.Join(p.folder(volume.Name), name), []byte(local.Replace(content)), 0o600))
		}
	}
}

func (p *localPod) variables(container corev1.Container) map[string]string {
	variables := map[string]string{}
	for _, from := range container.EnvFrom {
		maps.Copy(variables, p.host.secretData(from.SecretRef.Name))
	}
	for _, variable := range container.Env {
		value := variable.Value
		for name, earlier := range variables {
			value = strings.ReplaceAll(value, "$("+name+")", earlier)
		}
		switch from := variable.ValueFrom; {
		case from == nil:
		case from.SecretKeyRef != nil:
			value = p.host.secretData(from.SecretKeyRef.Name)[from.SecretKeyRef.Key]
		case from.FieldRef != nil && (from.FieldRef.FieldPath == "metadata.name" || from.FieldRef.FieldPath == "metadata.uid"):
			value = p.name
		default:
			p.host.f.t.Fatalf("cannot resolve the variable %s", variable.Name)
		}
		variables[variable.Name] = value
	}
	return variables
}

func (c *cluster) secretData(name string) map[string]string {
	c.f.t.Helper()
	secret, err := c.Client.CoreV1().Secrets(c.f.ns).Get(c.f.t.Context(), name, metav1.GetOptions{})
	c.f.must(err)
	data := map[string]string{}
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	return data
}

// accountKubeconfig stands in for the token that a kubelet mounts.
func (p *localPod) accountKubeconfig() string {
	access := p.host.access
	access.Credentials.ClientCertificateData, access.Credentials.ClientKeyData = nil, nil
	access.Credentials.Token = strings.TrimSpace(p.host.kubectl("", "create", "token", p.spec.ServiceAccountName))
	content, err := access.Kubeconfig()
	p.host.f.must(err)
	return p.host.f.file(p.name+".kubeconfig", string(content))
}

// awaitProbes waits until all three pass.
func (p *localPod) awaitProbes() {
	p.host.f.t.Helper()
	container := p.spec.Containers[0]
	// A kubelet checks no certificate.
	kubelet := &http.Client{Timeout: *patience, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		var url string
		if get := probe.HTTPGet; get != nil {
			port := slices.IndexFunc(container.Ports, func(port corev1.ContainerPort) bool { return port.Name == get.Port.StrVal })
			url = strings.ToLower(string(get.Scheme)) + "://" + p.addresses[container.Ports[port].ContainerPort] + get.Path
		} else {
			url = strings.Replace(probe.Exec.Command[len(probe.Exec.Command)-1], "127.0.0.1:8222", p.addresses[8222], 1)
		}
		p.host.f.awaitProcess(p.process, func() error {
			response, err := kubelet.Get(url)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			return unless(response.StatusCode == http.StatusOK, "%s of %s: %s", url, p.name, response.Status)
		})
	}
}
