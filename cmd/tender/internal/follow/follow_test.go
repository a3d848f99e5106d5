package follow_test

import (
	"maps"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/cmd/tender/internal/follow"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestSetURL(t *testing.T) {
	for _, c := range []struct {
		given, url, tag string
		credentials     map[string]string
	}{
		{given: "https://git.example.org/ops/fleet.git", url: "https://git.example.org/ops/fleet.git"},
		{given: "git@git.example.org:ops/fleet.git", url: "ssh://git@git.example.org/ops/fleet.git"},
		{given: "ssh://git@git.example.org:2222/ops/fleet", url: "ssh://git@git.example.org:2222/ops/fleet"},
		{given: "https://ci:p%40ss@git.example.org/fleet", url: "https://git.example.org/fleet", credentials: map[string]string{"username": "ci", "password": "p@ss"}},
		{given: "oci://localhost:5000/ops/fleet:v1", url: "oci://localhost:5000/ops/fleet", tag: "v1"},
		{given: "oci://localhost:5000/ops/fleet@sha256:00"},
		{given: "./fleet"},
		{given: "file:///srv/fleet"},
		{given: "https://ci:secret@bad host/fleet"},
	} {
		var r follow.Request
		err := r.SetURL(c.given)
		if c.url == "" {
			if err == nil || strings.Contains(err.Error(), "secret") {
				t.Errorf("%s: got %v, want an error that quotes no password", c.given, err)
			}
			continue
		}
		if err != nil || r.URL.String() != c.url || r.Tag != c.tag || !maps.Equal(texts(r.Credentials), c.credentials) {
			t.Errorf("%s: got %v, tag %q, %q, %v", c.given, r.URL, r.Tag, r.Credentials, err)
		}
	}
}

func texts(data map[string][]byte) map[string]string {
	found := map[string]string{}
	for key, value := range data {
		found[key] = string(value)
	}
	return found
}

// store returns what is stored after a request.
func store(t *testing.T, stored follow.Stored, address string, r follow.Request) follow.Stored {
	t.Helper()
	r.Namespace, r.Name = "default", "fleet"
	if err := r.SetURL(address); err != nil {
		t.Fatal(err)
	}
	objects, err := follow.Objects(r, stored)
	if err != nil {
		t.Fatal(err)
	}
	for _, object := range objects {
		switch object := object.(type) {
		case *api.FleetSync:
			stored.Sync = object
		case *api.GitRepository:
			stored.Git = object
		case *corev1.Secret:
			if api.KeyOf(object) == r.CredentialsKey() {
				stored.Credentials = object
			}
		}
	}
	return stored
}

const address = "https://git.example.org/fleet"

func TestFollowingAgainChangesOnlyWhatIsNamed(t *testing.T) {
	first := store(t, follow.Stored{}, address, follow.Request{
		Path: new("shop"), Branch: "live", Objects: &api.ObjectGrant{Kinds: []api.Kind{api.KindProfile}, Namespaces: []string{"shop"}},
		Credentials: map[string][]byte{follow.PasswordKey: []byte("old"), follow.CAKey: []byte("ca")}, WebhookSecret: []byte("hook"),
		Provider: api.GitHub, StatusToken: []byte("token"),
	})
	second := store(t, first, address, follow.Request{Credentials: map[string][]byte{follow.PasswordKey: []byte("new")}})
	if !reflect.DeepEqual(first.Sync, second.Sync) || !reflect.DeepEqual(first.Git, second.Git) {
		t.Errorf("a new password has changed more:\n%+v\n%+v", second.Sync.Spec, second.Git.Spec)
	}
	if got, want := texts(second.Credentials.Data), (map[string]string{"username": "git", "password": "new", "ca.crt": "ca"}); !maps.Equal(got, want) {
		t.Errorf("credentials: got %q, want %q", got, want)
	}
}

func TestCredentialsGoToNoOtherHost(t *testing.T) {
	first := store(t, follow.Stored{}, address, follow.Request{
		Credentials: map[string][]byte{follow.PasswordKey: []byte("old")}, Provider: api.GitLab, StatusToken: []byte("token"),
	})
	for other, kept := range map[string]bool{address + "2": true, "https://other.example.org/fleet": false, "http://git.example.org/fleet": false} {
		moved := store(t, first, other, follow.Request{})
		if (moved.Git.Spec.SecretRef != nil) != kept || (moved.Sync.Spec.CommitStatus != nil) != kept {
			t.Errorf("%s: secretRef %v and commitStatus %v, want them kept: %t", other, moved.Git.Spec.SecretRef, moved.Sync.Spec.CommitStatus, kept)
		}
	}
}

func TestWithNoBranchItFollowsTheDefaultOne(t *testing.T) {
	if got := store(t, follow.Stored{}, address, follow.Request{}).Git.Spec.Ref; got != (api.GitRef{Name: "HEAD"}) {
		t.Errorf("got %+v", got)
	}
}

func TestARepositoryThatProfilesMayReadIsNotRedirected(t *testing.T) {
	stored := store(t, follow.Stored{}, address, follow.Request{})
	stored.Sync = nil
	r := follow.Request{Namespace: "default", Name: "fleet"}
	if err := r.SetURL(address + "2"); err != nil {
		t.Fatal(err)
	}
	if _, err := follow.Objects(r, stored); err == nil || !strings.Contains(err.Error(), "another URL") {
		t.Errorf("got %v", err)
	}
}
