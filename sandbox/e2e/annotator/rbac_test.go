package annotator_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/checkout"
)

// documentedRoles returns the roles in the manual. A ClusterRole has no namespace.
func documentedRoles(t *testing.T) (roles []rbacv1.Role) {
	t.Helper()
	root, err := checkout.Root()
	must(t, err)
	page, err := os.ReadFile(filepath.Join(root, "docs", "annotator.md"))
	must(t, err)
	_, block, found := strings.Cut(string(page), "```yaml\n")
	if !found {
		t.Fatal("the manual lists no roles")
	}
	block, _, _ = strings.Cut(block, "```")
	for document := range strings.SplitSeq(block, "---\n") {
		var role rbacv1.Role
		must(t, yaml.UnmarshalStrict([]byte(document), &role))
		roles = append(roles, role)
	}
	return roles
}

// grant gives the fixture's user the documented permissions, apart from some
// such as "patch nodes", and waits until they are in force.
func (f *fixture) grant(except ...string) {
	f.t.Helper()
	for _, role := range documentedRoles(f.t) {
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					if !slices.Contains(except, verb+" "+resource) {
						f.allow(role.Namespace, verb, resource, rule.ResourceNames...)
					}
				}
			}
		}
	}
}

// allow grants one verb on a core resource, in all namespaces if none is given.
func (f *fixture) allow(namespace, verb, resource string, names ...string) {
	f.t.Helper()
	ctx, rbac, create := f.t.Context(), admin.RbacV1(), metav1.CreateOptions{}
	meta := metav1.ObjectMeta{Name: f.name + "-" + verb + "-" + resource}
	rule := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{resource}, ResourceNames: names, Verbs: []string{verb}}
	_, err := rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule}}, create)
	must(f.t, err)

	role, subjects := rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name}, []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: f.name}}
	if namespace == "" {
		_, err = rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects}, create)
	} else {
		_, err = rbac.RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects}, create)
	}
	must(f.t, err)

	request := &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Resource: resource}
	if len(names) > 0 {
		request.Name = names[0]
	}
	eventually(f.t, func() error {
		review, err := admin.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: f.name, ResourceAttributes: request},
		}, create)
		if err == nil && !review.Status.Allowed {
			return fmt.Errorf("%s cannot %s %s", f.name, verb, resource)
		}
		return err
	})
}

func TestMissingVerbIsNamedAndWorkResumesOnceItIsGranted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "patch nodes")
	annotator := f.start()
	node := f.createNode("a", nil, first4)
	annotator.awaitLog(`cannot patch resource \"nodes\"`)

	f.allow("", "patch", "nodes")
	annotator.awaitReconciles(node, 1)
	node.wantOverwrites(values{overwrite4: first4})
}
