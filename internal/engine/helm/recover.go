package helm

import (
	"io"
	"time"

	helmkube "helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/engine/fault"
)

// Install and Upgrade call the cluster and the records from goroutines of their own, where a panic would end the
// process. These wrappers make it the call's error.

// guard runs one call from Helm.
func (s *session) guard(call func() error) error {
	err := fault.Guard(call)
	if fault.IsPanic(err) {
		return s.fail(err)
	}
	return err
}

// kubeClient is all that Helm's actions ask of cluster.
type kubeClient interface {
	helmkube.Interface
	helmkube.InterfaceExt
	helmkube.InterfaceDeletionPropagation
}

type guardedCluster struct {
	kubeClient
	session *session
}

// write never returns a nil result, which Helm reads also after an error.
func (g guardedCluster) write(call func() (*helmkube.Result, error)) (*helmkube.Result, error) {
	result := &helmkube.Result{}
	err := g.session.guard(func() error {
		written, err := call()
		if written != nil {
			result = written
		}
		return err
	})
	return result, err
}

func (g guardedCluster) remove(call func() (*helmkube.Result, []error)) (result *helmkube.Result, errs []error) {
	if err := g.session.guard(func() error { result, errs = call(); return nil }); err != nil {
		return nil, []error{err}
	}
	return result, errs
}

func (g guardedCluster) Build(manifest io.Reader, validate bool) (resources helmkube.ResourceList, err error) {
	err = g.session.guard(func() (err error) { resources, err = g.kubeClient.Build(manifest, validate); return err })
	return resources, err
}

func (g guardedCluster) Create(resources helmkube.ResourceList) (*helmkube.Result, error) {
	return g.write(func() (*helmkube.Result, error) { return g.kubeClient.Create(resources) })
}

func (g guardedCluster) Update(original, target helmkube.ResourceList, force bool) (*helmkube.Result, error) {
	return g.write(func() (*helmkube.Result, error) { return g.kubeClient.Update(original, target, force) })
}

func (g guardedCluster) Delete(resources helmkube.ResourceList) (*helmkube.Result, []error) {
	return g.remove(func() (*helmkube.Result, []error) { return g.kubeClient.Delete(resources) })
}

func (g guardedCluster) DeleteWithPropagationPolicy(resources helmkube.ResourceList, policy metav1.DeletionPropagation) (*helmkube.Result, []error) {
	return g.remove(func() (*helmkube.Result, []error) { return g.kubeClient.DeleteWithPropagationPolicy(resources, policy) })
}

func (g guardedCluster) Wait(resources helmkube.ResourceList, timeout time.Duration) error {
	return g.session.guard(func() error { return g.kubeClient.Wait(resources, timeout) })
}

func (g guardedCluster) WaitWithJobs(resources helmkube.ResourceList, timeout time.Duration) error {
	return g.session.guard(func() error { return g.kubeClient.WaitWithJobs(resources, timeout) })
}

func (g guardedCluster) WatchUntilReady(resources helmkube.ResourceList, timeout time.Duration) error {
	return g.session.guard(func() error { return g.kubeClient.WatchUntilReady(resources, timeout) })
}

func (g guardedCluster) WaitForDelete(resources helmkube.ResourceList, timeout time.Duration) error {
	return g.session.guard(func() error { return g.kubeClient.WaitForDelete(resources, timeout) })
}

type guardedRecords struct {
	driver.Driver
	session *session
}

func (g guardedRecords) Get(key string) (rel *release.Release, err error) {
	err = g.session.guard(func() (err error) { rel, err = g.Driver.Get(key); return err })
	return rel, err
}

func (g guardedRecords) Query(labels map[string]string) (found []*release.Release, err error) {
	err = g.session.guard(func() (err error) { found, err = g.Driver.Query(labels); return err })
	return found, err
}

func (g guardedRecords) Create(key string, rel *release.Release) error {
	return g.session.guard(func() error { return g.Driver.Create(key, rel) })
}

func (g guardedRecords) Update(key string, rel *release.Release) error {
	return g.session.guard(func() error { return g.Driver.Update(key, rel) })
}

func (g guardedRecords) Delete(key string) (rel *release.Release, err error) {
	err = g.session.guard(func() (err error) { rel, err = g.Driver.Delete(key); return err })
	return rel, err
}
