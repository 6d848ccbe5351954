// Package shipped reads the manifests in deploy/, so that tests run each service
// as a cluster would: under its account, and with its arguments.
package shipped

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/checkout"
	"github.com/switchyard-k8s/switchyard/sandbox/internal/infra"
)

// Namespace holds every workload and account.
const Namespace = "switchyard"

// These are kustomizations, by their path from deploy/.
const (
	// Default is what kubectl apply -k deploy installs: the broker and the watcher.
	Default = "."
	// Everything has every service on, so the watcher follows any resource.
	Everything = "../sandbox/internal/shipped/overlays/everything"
	// Base has every service on too, but the archiver gets only a list of built-in resources.
	Base = "../sandbox/internal/shipped/overlays/listed"
)

// Services are the programs that deploy/ runs.
var Services = []string{"watcher", "annotator", "archiver", "avi-sync", "calico-sync", "machine-actuator"}

// Object is a Kubernetes object of a built-in kind.
type Object interface {
	metav1.Object
	runtime.Object
}

// Manifests are the objects of a kustomization, but for the CRDs.
type Manifests []Object

var renderings = struct {
	sync.Mutex
	byDir map[string]Manifests
}{byDir: map[string]Manifests{}}

// Path returns where a path from deploy/ leads. An absolute path stays as it is.
func Path(dir string) (string, error) {
	if filepath.IsAbs(dir) {
		return dir, nil
	}
	root, err := checkout.Root()
	return filepath.Join(root, "deploy", dir), err
}

// Render builds a kustomization with bin/kubectl, once. Callers share the objects.
func Render(dir string) (Manifests, error) {
	renderings.Lock()
	defer renderings.Unlock()
	if manifests, found := renderings.byDir[dir]; found {
		return manifests, nil
	}
	path, pathErr := Path(dir)
	bin, binErr := infra.FindBinDir()
	if err := errors.Join(pathErr, binErr); err != nil {
		return nil, err
	}
	var complaints bytes.Buffer
	kubectl := exec.Command(filepath.Join(bin, "kubectl"), "kustomize", path)
	kubectl.Stderr = &complaints
	text, err := kubectl.Output()
	if err != nil {
		return nil, fmt.Errorf("render %s with the kubectl of make build: %w: %s", path, err, &complaints)
	}
	manifests, err := Decode(text)
	if err != nil {
		return nil, fmt.Errorf("render %s: %w", path, err)
	}
	renderings.byDir[dir] = manifests
	return manifests, nil
}

// Decode reads YAML documents, and refuses unknown fields.
func Decode(text []byte) (manifests Manifests, err error) {
	decoder := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	for document := range bytes.SplitSeq(text, []byte("\n---\n")) {
		if bytes.Contains(document, []byte("\nkind: CustomResourceDefinition\n")) {
			continue
		}
		object, _, err := decoder.Decode(document, nil, nil)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, object.(Object))
	}
	return manifests, nil
}

// All returns the objects of one type.
func All[T Object](manifests Manifests) (all []T) {
	for _, object := range manifests {
		if typed, ok := object.(T); ok {
			all = append(all, typed)
		}
	}
	return all
}

// Find returns the object of a type, namespace and name.
func Find[T Object](manifests Manifests, namespace, name string) (found T, err error) {
	all := All[T](manifests)
	i := slices.IndexFunc(all, func(o T) bool { return o.GetNamespace() == namespace && o.GetName() == name })
	if i < 0 {
		return found, fmt.Errorf("the manifests have no %T %s/%s", found, namespace, name)
	}
	return all[i], nil
}

func (m Manifests) deployment(service string) (*appsv1.Deployment, error) {
	return Find[*appsv1.Deployment](m, Namespace, service)
}
