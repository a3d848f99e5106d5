package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	secretPrefix = "tender-agent-"
	// secretSize leaves room under Kubernetes's limit of 1 MiB.
	secretSize = 900 << 10
	secretType = "tender.dev/agent-store"
	// storeLabel marks the store's Secrets, and nameAnnotation says which name each belongs to.
	storeLabel     = "tender.dev/agent-store"
	nameAnnotation = "tender.dev/name"
	// The keys of a Secret. Only a name's first Secret has the last two.
	dataKey, digestKey, piecesKey = "data", "digest", "pieces"
)

// Secrets is a Store in the Secrets of one namespace.
//
// Data that is too large for one Secret goes on in further pieces, which are named after its digest. They are written
// before the first Secret, so a kill leaves the old data whole.
type Secrets struct {
	namespace string
	secrets   typedcorev1.SecretInterface
	metadata  metadata.ResourceInterface

	mu sync.Mutex
	// pieces has the further Secrets that each name is known to have, whether or not its data still uses them.
	pieces map[string]map[string]bool
}

// OpenSecrets sends no request. The namespace must exist.
func OpenSecrets(kubeconfig *rest.Config, namespace string) (*Secrets, error) {
	config := rest.CopyConfig(kubeconfig)
	config.QPS, config.Timeout, config.ContentType = -1, 30*time.Second, runtime.ContentTypeProtobuf
	core, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	partial, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Secrets{
		namespace: namespace, secrets: core.Secrets(namespace), pieces: map[string]map[string]bool{},
		metadata: partial.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(namespace),
	}, nil
}

// Place implements Store.
func (s *Secrets) Place() string { return "secrets/" + s.namespace }

func pieceName(name string, digest api.Digest, piece int) string {
	return fmt.Sprintf("%s%s.%.16s.%d", secretPrefix, name, digest, piece)
}

// Get implements Store.
func (s *Secrets) Get(ctx context.Context, name string) ([]byte, error) {
	first, err := s.secrets.Get(ctx, secretPrefix+name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, ErrNotStored
	}
	if err != nil {
		return nil, err
	}
	data, digest := first.Data[dataKey], api.Digest(first.Data[digestKey])
	pieces, _ := strconv.Atoi(string(first.Data[piecesKey])) // The digest tells if it is wrong.
	for i := range pieces {
		piece, err := s.secrets.Get(ctx, pieceName(name, digest, i), metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			break
		}
		if err != nil {
			return nil, err
		}
		s.notePiece(name, piece.Name)
		data = append(data, piece.Data[dataKey]...)
	}
	if wire.Sum(data) != digest {
		return nil, fmt.Errorf("the Secret %s/%s %w", s.namespace, first.Name, errDamaged)
	}
	return data, nil
}

// Put implements Store.
func (s *Secrets) Put(ctx context.Context, name string, data []byte) error {
	digest, first := wire.Sum(data), data[:min(len(data), secretSize)]
	var pieces []string
	for piece := range slices.Chunk(data[len(first):], secretSize) {
		secret := pieceName(name, digest, len(pieces))
		pieces = append(pieces, secret)
		s.notePiece(name, secret)
		if err := s.write(ctx, name, secret, map[string][]byte{dataKey: piece}); err != nil {
			return err
		}
	}
	head := map[string][]byte{dataKey: first, digestKey: []byte(digest), piecesKey: []byte(strconv.Itoa(len(pieces)))}
	if err := s.write(ctx, name, secretPrefix+name, head); err != nil {
		return err
	}
	return s.deletePieces(ctx, name, pieces)
}

func (s *Secrets) write(ctx context.Context, name, secretName string, data map[string][]byte) error {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: secretName, Labels: map[string]string{storeLabel: "true"}, Annotations: map[string]string{nameAnnotation: name}},
		Type:       secretType, Data: data,
	}
	_, err := s.secrets.Update(ctx, secret, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = s.secrets.Create(ctx, secret, metav1.CreateOptions{})
	}
	return err
}

// Delete implements Store.
func (s *Secrets) Delete(ctx context.Context, name string) error {
	if err := s.delete(ctx, secretPrefix+name); err != nil {
		return err
	}
	return s.deletePieces(ctx, name, nil)
}

func (s *Secrets) delete(ctx context.Context, secret string) error {
	if err := s.secrets.Delete(ctx, secret, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

func (s *Secrets) notePiece(name, secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pieces[name] == nil {
		s.pieces[name] = map[string]bool{}
	}
	s.pieces[name][secret] = true
}

// deletePieces forgets a piece that it fails to delete, until List finds it again.
func (s *Secrets) deletePieces(ctx context.Context, name string, keep []string) (err error) {
	s.mu.Lock()
	known := s.pieces[name]
	delete(s.pieces, name)
	s.mu.Unlock()
	for secret := range known {
		if slices.Contains(keep, secret) {
			s.notePiece(name, secret)
		} else {
			err = errors.Join(err, s.delete(ctx, secret))
		}
	}
	return err
}

// List implements Store. It also finds the pieces that a kill has left, for the next Put or Delete of their name.
func (s *Secrets) List(ctx context.Context) ([]string, error) {
	list, err := s.metadata.List(ctx, metav1.ListOptions{LabelSelector: storeLabel})
	if err != nil {
		return nil, err
	}
	names := map[string]bool{}
	for _, secret := range list.Items {
		name := secret.Annotations[nameAnnotation]
		names[name] = true
		if secret.Name != secretPrefix+name {
			s.notePiece(name, secret.Name)
		}
	}
	return slices.Sorted(maps.Keys(names)), nil
}
