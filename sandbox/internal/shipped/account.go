package shipped

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// User returns what the API server calls a service's account.
func User(service string) string { return "system:serviceaccount:" + Namespace + ":" + service }

// Install creates a service's account and roles, unless they exist, and waits until they are in force.
func (m Manifests) Install(ctx context.Context, client kubernetes.Interface, service string) error {
	namespace, namespaceErr := Find[*corev1.Namespace](m, "", Namespace)
	account, accountErr := Find[*corev1.ServiceAccount](m, Namespace, service)
	roles, rolesErr := m.roles(service)
	permissions, permissionsErr := m.Permissions(service)
	if err := errors.Join(namespaceErr, accountErr, rolesErr, permissionsErr); err != nil {
		return err
	}
	for _, object := range append(Manifests{namespace, account}, roles...) {
		if err := ensure(ctx, client, object); err != nil {
			return fmt.Errorf("create %T %s: %w", object, object.GetName(), err)
		}
	}
	for _, permission := range permissions {
		if err := permission.Await(ctx, client, User(service), true); err != nil {
			return err
		}
	}
	return nil
}

// SetStandalone gives a service's account the watcher's roles too, which
// --standalone needs, or takes them away.
func (m Manifests) SetStandalone(ctx context.Context, client kubernetes.Interface, service string, on bool) error {
	const label = "switchyard.dev/standalone"
	if !on {
		err := client.RbacV1().ClusterRoleBindings().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: label + "=" + service})
		return errors.Join(err, Permission{Verb: "watch", Resource: "nodes"}.Await(ctx, client, User(service), false))
	}
	roles, err := m.roles("watcher")
	if err != nil {
		return err
	}
	for _, role := range All[*rbacv1.ClusterRole](roles) {
		binding := &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: role.Name + "-in-" + service, Labels: map[string]string{label: service}},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: Namespace, Name: service}},
		}
		if err := errors.Join(ensure(ctx, client, role), ensure(ctx, client, binding)); err != nil {
			return err
		}
		for _, permission := range spellOut("", role.Rules) {
			if err := permission.Await(ctx, client, User(service), true); err != nil {
				return err
			}
		}
	}
	return nil
}

// IsStandalone reports whether the arguments embed a watcher.
func IsStandalone(args []string) bool { return slices.Contains(args, "--standalone") }

// ensure also waits for the object's namespace, which a new API server may not have made yet.
func ensure(ctx context.Context, client kubernetes.Interface, object Object) error {
	return wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		err := create(ctx, client, object.DeepCopyObject().(Object))
		if apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
			return apierrors.IsAlreadyExists(err), nil
		}
		return true, err
	})
}

func create(ctx context.Context, client kubernetes.Interface, object Object) (err error) {
	core, rbac, options := client.CoreV1(), client.RbacV1(), metav1.CreateOptions{}
	switch o := object.(type) {
	case *corev1.Namespace:
		_, err = core.Namespaces().Create(ctx, o, options)
	case *corev1.ServiceAccount:
		_, err = core.ServiceAccounts(o.Namespace).Create(ctx, o, options)
	case *rbacv1.ClusterRole:
		_, err = rbac.ClusterRoles().Create(ctx, o, options)
	case *rbacv1.ClusterRoleBinding:
		_, err = rbac.ClusterRoleBindings().Create(ctx, o, options)
	case *rbacv1.Role:
		_, err = rbac.Roles(o.Namespace).Create(ctx, o, options)
	case *rbacv1.RoleBinding:
		_, err = rbac.RoleBindings(o.Namespace).Create(ctx, o, options)
	default:
		err = fmt.Errorf("%T is no part of an account", object)
	}
	return err
}

// Login writes a kubeconfig with a new token of an account, and returns its configuration.
func Login(ctx context.Context, admin *rest.Config, account, kubeconfig string) (*rest.Config, error) {
	return LoginIn(ctx, admin, Namespace, account, kubeconfig)
}

// LoginIn is Login for an account of any namespace.
func LoginIn(ctx context.Context, admin *rest.Config, namespace, account, kubeconfig string) (*rest.Config, error) {
	client, err := kubernetes.NewForConfig(admin)
	if err != nil {
		return nil, err
	}
	lasting := authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(7 * 24 * 3600))} // No kubelet renews it during a long campaign.
	request, err := client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, account, &authenticationv1.TokenRequest{Spec: lasting}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("get a token of %s: %w", account, err)
	}
	file := clientcmdapi.NewConfig()
	file.Clusters[account] = &clientcmdapi.Cluster{Server: admin.Host, CertificateAuthorityData: admin.CAData}
	file.AuthInfos[account] = &clientcmdapi.AuthInfo{Token: request.Status.Token}
	file.Contexts[account] = &clientcmdapi.Context{Cluster: account, AuthInfo: account}
	file.CurrentContext = account
	config := rest.AnonymousClientConfig(admin)
	config.BearerToken = request.Status.Token
	return config, clientcmd.WriteToFile(*file, kubeconfig)
}
