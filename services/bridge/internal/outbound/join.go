package outbound

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/agentkey"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

const (
	joinDuration = time.Hour
	// joinMargin is how long the token in a Secret is good for at least, while no agent has joined.
	joinMargin = 15 * time.Minute
	// joinSecretType tells the bridge's Secrets from a user's of the same name.
	joinSecretType = "tender.dev/join"
)

// invitation is a cluster in pull mode that belongs to the bridge.
type invitation struct {
	cluster *api.Cluster
	// owner is the cluster's object in the management cluster.
	owner types.UID
	// due says that the cluster needs a new token, whatever its Secret has.
	due bool
}

func (w *world) invitations(now time.Time) (all []invitation) {
	for key, live := range w.lists[api.KindCluster].Objects {
		entry, listed := w.stored.Entries[key], w.status[key]
		if entry == nil || entry.Origin == nil || listed == nil || live.Deleting() || !w.scope.Has(live) {
			continue
		}
		if cluster := entry.Object.(*api.Cluster); cluster.Spec.PullMode {
			waits := listed.Text("status", "agent", "state") == string(api.AgentNotJoined)
			due := entry.Join == nil || waits && entry.Join.Expires.Sub(now) < joinMargin
			all = append(all, invitation{cluster: cluster, owner: live.GetUID(), due: due})
		}
	}
	return all
}

// invite keeps a join token in the Secret of each cluster in pull mode. A Secret that is deleted comes back with a new one.
func (r *Reporter) invite(ctx context.Context, w *world) (failure error) {
	if w.stored.Number < r.invitedThrough {
		return nil // The last token is not in this view yet, and would be replaced.
	}
	now, looked := time.Now(), map[types.UID]time.Time{}
	for _, i := range w.invitations(now) {
		// Passes come often, and a fleet has many Secrets.
		if last := r.invited[i.cluster.UID]; !i.due && now.Sub(last) < clockInterval {
			looked[i.cluster.UID] = last
			continue
		}
		if err := r.inviteOne(ctx, i); err != nil {
			failure = errors.Join(failure, fmt.Errorf("put a join token into %s: %w", i.cluster.JoinSecret(), err))
		} else {
			looked[i.cluster.UID] = now
		}
	}
	r.invited = looked
	return failure
}

// inviteOne empties the Secret first, and fills it last. So after a kill, a Secret has a token that the hub knows, or none.
func (r *Reporter) inviteOne(ctx context.Context, i invitation) error {
	ctx, cancel := context.WithTimeout(ctx, 2*management.RequestTimeout)
	defer cancel()
	name := i.cluster.JoinSecret()
	secrets := r.Cluster.Objects.Resource(management.Secrets).Namespace(name.Namespace)
	secret, err := secrets.Get(ctx, name.Name, metav1.GetOptions{})
	isNew := apierrors.IsNotFound(err)
	// Each way tries a write, since a token that cannot be handed over must not replace one from the command line.
	switch {
	case isNew:
		secret = &unstructured.Unstructured{Object: fields{"apiVersion": "v1", "kind": "Secret", "type": joinSecretType}}
		secret.SetName(name.Name)
		_, err = secrets.Create(ctx, i.fill(secret, ""), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	case err != nil:
	case secret.Object["type"] != joinSecretType:
		return errors.New("it exists, and is not of the type " + joinSecretType)
	case !i.due && hasToken(secret):
		return nil
	default:
		secret, err = secrets.Update(ctx, i.fill(secret, ""), metav1.UpdateOptions{FieldManager: management.Manager})
	}
	if err != nil {
		return err
	}
	token, err := r.newToken(ctx, i.cluster)
	switch {
	case err != nil:
	case isNew:
		_, err = secrets.Create(ctx, i.fill(secret, token), metav1.CreateOptions{FieldManager: management.Manager})
	default:
		_, err = secrets.Update(ctx, i.fill(secret, token), metav1.UpdateOptions{FieldManager: management.Manager})
	}
	return err
}

func (r *Reporter) newToken(ctx context.Context, cluster *api.Cluster) (agentkey.Token, error) {
	token := agentkey.NewToken(api.KeyOf(cluster))
	verdict, err := client.Send(ctx, r.Tender, contract.TypeClusterRegister, contract.Registration{
		Namespace: cluster.Namespace, Name: cluster.Name, Join: &contract.JoinToken{SHA256: token.Sum(), Seconds: int(joinDuration.Seconds())},
	}, nil)
	if err != nil {
		return "", err
	}
	if len(verdict.Problems) > 0 {
		return "", errors.New(verdict.Problems[0].Message)
	}
	r.invitedThrough = verdict.Change
	return token, nil
}

func hasToken(secret *unstructured.Unstructured) bool {
	token, _, _ := unstructured.NestedString(secret.Object, "data", "token")
	return token != ""
}

// fill edits the Secret, and returns it.
func (i invitation) fill(secret *unstructured.Unstructured, token agentkey.Token) *unstructured.Unstructured {
	secret.Object["data"] = fields{"token": base64.StdEncoding.EncodeToString([]byte(token))}
	secret.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: api.KindCluster.APIVersion(), Kind: string(api.KindCluster), Name: i.cluster.Name, UID: i.owner}})
	return secret
}
