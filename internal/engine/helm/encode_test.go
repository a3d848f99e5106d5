package helm

import (
	"context"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// shelf holds one Secret for Helm's driver.
type shelf struct {
	typedcorev1.SecretInterface
	secret *corev1.Secret
}

func (s *shelf) Get(context.Context, string, metav1.GetOptions) (*corev1.Secret, error) {
	return s.secret, nil
}

func (s *shelf) Create(_ context.Context, secret *corev1.Secret, _ metav1.CreateOptions) (*corev1.Secret, error) {
	s.secret = secret
	return secret, nil
}

func TestARecordIsWhatHelmWouldStore(t *testing.T) {
	rel := &release.Release{
		Name: "web", Namespace: "shop", Version: 3, Info: &release.Info{Notes: "Grüße <🚢>"}, Labels: map[string]string{"team": "a"},
		Chart:  &chart.Chart{Metadata: &chart.Metadata{Name: "web"}, Files: []*chart.File{{Name: "f", Data: []byte(strings.Repeat("text ", 50_000))}}},
		Config: map[string]any{"port": 80.0}, Manifest: "kind: Service", Hooks: []*release.Hook{{Name: "job"}},
	}
	shared := packFiles(rel.Chart.Files)
	e := encoder{archive: &Archive{packed: func() packedFiles { return shared }}}
	for i, edit := range []func(){
		func() { rel.SetStatus(release.StatusPendingInstall, "begun") },
		func() { rel.SetStatus(release.StatusDeployed, "done") },
		func() { rel.Hooks[0].LastRun.Phase = release.HookPhaseSucceeded },
		func() {
			rel.Chart.Files[0].Data = make([]byte, room)
			_, _ = rand.NewChaCha8([32]byte{}).Read(rel.Chart.Files[0].Data)
		},
	} {
		edit()
		ours, helms := &shelf{}, &shelf{}
		var err error
		if ours.secret, err = e.secret("key", rel, "createdAt"); err != nil {
			t.Fatal(err)
		}
		if err := driver.NewSecrets(helms).Create("key", rel); err != nil {
			t.Fatal(err)
		}
		got, err := driver.NewSecrets(ours).Get("key")
		if want, _ := driver.NewSecrets(helms).Get("key"); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("after %d edits Helm reads another release, or none: %v", i+1, err)
		}
		for _, secret := range []*corev1.Secret{ours.secret, helms.secret} {
			secret.Data[recordField], secret.Labels["createdAt"] = nil, strings.Repeat("0", len(secret.Labels["createdAt"]))
		}
		if !reflect.DeepEqual(ours.secret, helms.secret) {
			t.Errorf("got %v, want %v", ours.secret, helms.secret)
		}
	}
}
