package access

import (
	"context"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	rbacapply "k8s.io/client-go/applyconfigurations/rbac/v1"
	"k8s.io/client-go/kubernetes"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tenderfleet/tender/pkg/api"
)

const (
	accountNamespace = "tender-system"
	accountName      = "tender"
)

// ServiceAccount makes a cluster-admin ServiceAccount, or finds the one that an earlier call made. It returns access
// as that account, and the settings that keep its token alive.
func (a *Access) ServiceAccount(ctx context.Context, lifetime, interval time.Duration) (*Access, *api.TokenRenewal, error) {
	if err := a.Check(ctx); err != nil {
		return nil, nil, err
	}
	client, err := a.client()
	if err != nil {
		return nil, nil, err
	}
	if err := ensureAccount(ctx, client); err != nil {
		return nil, nil, fmt.Errorf("make the ServiceAccount %s/%s: %w", accountNamespace, accountName, err)
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(lifetime.Seconds()))}}
	token, err := client.CoreV1().ServiceAccounts(accountNamespace).CreateToken(ctx, accountName, request, metav1.CreateOptions{})
	if err != nil {
		return nil, nil, fmt.Errorf("ask for a token of %s/%s: %w", accountNamespace, accountName, err)
	}
	// A cluster may grant less than was asked. Renewing at a third of the granted time lets two renewals fail before the token ends.
	granted := lifetime
	if seconds := token.Spec.ExpirationSeconds; seconds != nil {
		granted = time.Duration(*seconds) * time.Second
	}
	config := a.config.DeepCopy()
	config.AuthInfos = map[string]*clientcmdapi.AuthInfo{accountName: {Token: token.Status.Token}}
	config.Contexts[config.CurrentContext].AuthInfo = accountName
	return &Access{config: config, timeout: a.timeout}, &api.TokenRenewal{
		RenewTokenRequestInterval: metav1.Duration{Duration: min(interval, granted/3)},
		TokenDuration:             metav1.Duration{Duration: lifetime},
		SANamespace:               accountNamespace,
		SAName:                    accountName,
	}, nil
}

func ensureAccount(ctx context.Context, client kubernetes.Interface) error {
	options := metav1.ApplyOptions{FieldManager: "tender-cluster-add"}
	if _, err := client.CoreV1().Namespaces().Apply(ctx, coreapply.Namespace(accountNamespace), options); err != nil {
		return err
	}
	if _, err := client.CoreV1().ServiceAccounts(accountNamespace).Apply(ctx, coreapply.ServiceAccount(accountName, accountNamespace), options); err != nil {
		return err
	}
	binding := rbacapply.ClusterRoleBinding(accountName + "-cluster-admin").
		WithRoleRef(rbacapply.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("ClusterRole").WithName("cluster-admin")).
		WithSubjects(rbacapply.Subject().WithKind(rbacv1.ServiceAccountKind).WithNamespace(accountNamespace).WithName(accountName))
	_, err := client.RbacV1().ClusterRoleBindings().Apply(ctx, binding, options)
	return err
}
