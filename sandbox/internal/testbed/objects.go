package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	applyrbac "k8s.io/client-go/applyconfigurations/rbac/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/yaml"
)

const fieldManager = "testbed"

// Apply creates or updates the objects of a YAML text, waiting for their kinds to be served.
func (c *Cluster) Apply(manifest string) {
	c.t.Helper()
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		var object unstructured.Unstructured
		Must(c.t, yaml.Unmarshal([]byte(document), &object))
		var client dynamic.ResourceInterface
		Eventually(c.t, func() error {
			groups, err := restmapper.GetAPIGroupResources(c.Client.Discovery())
			if err != nil {
				return err
			}
			kind := object.GroupVersionKind()
			mapping, err := restmapper.NewDiscoveryRESTMapper(groups).RESTMapping(kind.GroupKind(), kind.Version)
			if err == nil {
				client = c.Dynamic.Resource(mapping.Resource).Namespace(object.GetNamespace())
			}
			return err
		})
		// The text goes as it is: the server reads it as YAML, in which JSON's raw control characters are illegal.
		_, err := client.Patch(c.t.Context(), object.GetName(), types.ApplyPatchType, []byte(document), metav1.PatchOptions{FieldManager: fieldManager, Force: new(true)})
		Must(c.t, err)
	}
}

// Delete deletes an object, given its resource as "plural.version.group".
func (c *Cluster) Delete(resource, namespace, name string) {
	c.t.Helper()
	parsed, _ := schema.ParseResourceArg(resource)
	Must(c.t, c.Dynamic.Resource(*parsed).Namespace(namespace).Delete(c.t.Context(), name, metav1.DeleteOptions{}))
}

// CRD returns the manifest of a namespaced CRD whose objects may hold anything.
func CRD(group, kind string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[3]ss.%[1]s}, spec: {
  group: %[1]s, scope: Namespaced, names: {kind: %[2]s, plural: %[3]ss},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		group, kind, strings.ToLower(kind))
}

// Grant gives a user exactly these permissions, and returns its kubeconfig.
func (c *Cluster) Grant(user string, rules ...rbacv1.PolicyRule) string {
	c.t.Helper()
	role := applyrbac.ClusterRole(user)
	for _, r := range rules {
		role.WithRules(applyrbac.PolicyRule().WithAPIGroups(r.APIGroups...).WithResources(r.Resources...).WithResourceNames(r.ResourceNames...).WithVerbs(r.Verbs...))
	}
	_, err := c.Client.RbacV1().ClusterRoles().Apply(c.t.Context(), role, metav1.ApplyOptions{FieldManager: fieldManager})
	Must(c.t, err)
	c.Apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}`, user))
	kubeconfig, err := c.KubeconfigFor(user)
	Must(c.t, err)
	return kubeconfig
}

// GatewayCRD returns one of Gateway API's, from the module that avi-sync is built with.
func GatewayCRD(t testing.TB, plural string) string {
	t.Helper()
	dir, err := gatewayModule()
	Must(t, err)
	crd, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "config/crd/standard", "gateway.networking.k8s.io_"+plural+".yaml"))
	Must(t, err)
	return string(crd)
}

var gatewayModule = sync.OnceValues(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api").Output)
