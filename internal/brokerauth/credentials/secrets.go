package credentials

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/switchyard-k8s/switchyard/internal/app/textfile"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/access"
)

// Login returns the password and the authority in a user's Secret, of the name that [SecretName] gives.
func Login(secret *corev1.Secret) (password string, authority []byte) {
	return string(textfile.Password(secret.Data[passwordFile])), secret.Data[caFile]
}

// SecretName returns that of a user's login, or of another folder.
func SecretName(folder string) string {
	if folder == authorityDir || folder == serverDir {
		return folder
	}
	return folder + "-nats"
}

func newSecret(namespace, folder string, data files) *corev1.Secret {
	return &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: SecretName(folder), Labels: map[string]string{"app.kubernetes.io/part-of": "switchyard"}},
		Data:       data,
	}
}

// secretsManifest returns a Secret for each folder that a pod mounts, and the viewer's, which the CLI looks for.
func secretsManifest(namespace string, all folders) (manifest []byte, err error) {
	for _, folder := range slices.Sorted(maps.Keys(all)) {
		if folder == authorityDir || folder == access.Operator {
			continue
		}
		document, err := yaml.Marshal(newSecret(namespace, folder, all[folder]))
		if err != nil {
			return nil, err
		}
		manifest = slices.Concat(manifest, []byte("---\n"), document)
	}
	return manifest, nil
}
