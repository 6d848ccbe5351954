package credentials

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/switchyard-k8s/switchyard/internal/app/textfile"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/access"
)

// servicesKey, in the servers' Secret, lists the services that the last run was
// given. Only those lose their account when they are left out: any other came
// with Secrets that were made elsewhere.
const servicesKey = "services"

// GenerateInCluster is [Generate] for the Secrets of options.Namespace.
//
// Secrets are written one at a time, each before those that follow from it: the
// authority, the users, the servers. So the next run finishes one that was cut
// short. They are read in the opposite order, and written only if unchanged
// since. So a run that planned from an old password cannot store its hash after
// the run that replaced it is done: it meets a conflict, and starts over.
func GenerateInCluster(ctx context.Context, client corev1client.SecretsGetter, options Options) error {
	options, err := options.checked()
	if err != nil {
		return err
	}
	backoff := wait.Backoff{Steps: 12, Duration: 20 * time.Millisecond, Factor: 1.5, Jitter: 1}
	overtaken := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(backoff, overtaken, func() error {
		c := &cluster{client: client.Secrets(options.Namespace), options: options, secrets: map[string]*corev1.Secret{}}
		return c.sync(ctx)
	})
}

// cluster is one attempt at bringing the Secrets up to date.
type cluster struct {
	client  corev1client.SecretInterface
	options Options
	// secrets are those that exist, by folder, as they were read.
	secrets map[string]*corev1.Secret
	// services are to be listed under servicesKey, and dropped were listed there.
	services, dropped []string
}

func (c *cluster) sync(ctx context.Context) error {
	stored, err := c.load(ctx)
	if err != nil {
		return err
	}
	adopted := without(stored.hashes.users(), stored.users)
	if len(adopted) > 0 && c.options.rotates(authorityDir) {
		return badSetting("--rotate %s would lock out %s: add them to --service, so that their Secrets get the new authority", authorityDir, strings.Join(adopted, ", "))
	}
	planned, _, err := stored.plan(c.options)
	if err != nil {
		return err
	}
	// Nil takes a key away.
	planned[serverDir][accountsFile], planned[serverDir][servicesKey] = nil, nil
	if len(c.services) > 0 {
		planned[serverDir][servicesKey] = []byte(strings.Join(c.services, "\n"))
	}
	for _, folder := range slices.Concat([]string{authorityDir}, stored.users, []string{serverDir}) {
		if err := c.write(ctx, folder, planned[folder]); err != nil {
			return fmt.Errorf("write %s: %w", c.describe(folder), err)
		}
	}
	c.explain(planned, adopted)
	return nil
}

func (c *cluster) describe(folder string) string {
	return "Secret " + c.options.Namespace + "/" + SecretName(folder)
}

func (c *cluster) load(ctx context.Context) (state, error) {
	s := state{folders: folders{}, describe: c.describe}
	if err := c.read(ctx, s, serverDir, caFile, certFile, keyFile, usersFile, accountsFile, servicesKey); err != nil {
		return s, err
	}
	server := s.folders[serverDir]
	if server[certFile] != nil && server[caFile] == nil {
		return s, fmt.Errorf("%s has a certificate, but not its authority in %s", c.describe(serverDir), caFile)
	}
	if i := slices.IndexFunc(hashFiles, func(file string) bool { return server[file] != nil }); i >= 0 {
		var err error
		if s.hashes, err = decodeHashes(hashFiles[i], server[hashFiles[i]]); err != nil {
			return s, fmt.Errorf("%s: %w", c.describe(serverDir), err)
		}
	}

	listed := strings.Fields(string(server[servicesKey]))
	c.services = listed
	if c.options.Services != nil {
		c.services = without(sortedSet(c.options.Services), shippedUsers)
	}
	s.users = sortedSet(shippedUsers, c.services)
	c.dropped = without(listed, s.users)
	for _, service := range c.dropped {
		delete(s.hashes, service)
	}
	for _, user := range s.users {
		if err := c.read(ctx, s, user, passwordFile, caFile, hmacFile); err != nil {
			return s, err
		}
	}
	return s, c.read(ctx, s, authorityDir, certFile, keyFile, replacedFile)
}

// read adds those keys of a folder's Secret to the state.
func (c *cluster) read(ctx context.Context, s state, folder string, keys ...string) error {
	secret, err := c.client.Get(ctx, SecretName(folder), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", c.describe(folder), err)
	}
	c.secrets[folder] = secret
	for _, key := range keys {
		if content, has := secret.Data[key]; has {
			if err := s.add(folder, key, content); err != nil {
				return err
			}
		}
	}
	if len(secret.Data) > 0 && s.folders[folder] == nil {
		return fmt.Errorf("%s is someone else's: it has none of the keys %s", c.describe(folder), strings.Join(keys, ", "))
	}
	return nil
}

// write changes only the keys that differ, and leaves the rest of a Secret as it is.
func (c *cluster) write(ctx context.Context, folder string, planned files) (err error) {
	secret, exists := c.secrets[folder]
	if !exists {
		secret = newSecret(c.options.Namespace, folder, nil)
	}
	data := files{}
	maps.Copy(data, secret.Data)
	var changed []string
	for _, key := range slices.Sorted(maps.Keys(planned)) {
		if bytes.Equal(textfile.Decode(data[key]), textfile.Decode(planned[key])) {
			continue
		}
		changed = append(changed, key)
		if data[key] = planned[key]; data[key] == nil {
			delete(data, key)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	secret.Data = data
	verb := "Created"
	if exists {
		verb = "Updated"
		_, err = c.client.Update(ctx, secret, metav1.UpdateOptions{})
	} else {
		_, err = c.client.Create(ctx, secret, metav1.CreateOptions{})
	}
	if err == nil {
		c.options.Report(fmt.Sprintf("%s %s: %s.", verb, c.describe(folder), strings.Join(changed, ", ")))
	}
	return err
}

// explain reports whatever is not as the options alone would have it.
func (c *cluster) explain(planned folders, adopted []string) {
	report := func(format string, args ...any) { c.options.Report(fmt.Sprintf(format, args...)) }
	for _, service := range c.dropped {
		report("Removed the account of %s. It can log in until the broker's Pods are replaced. %s stays, for a rollback.", service, c.describe(service))
	}
	for _, service := range adopted {
		report("Kept the account of %s, which came with the Secrets. To remove it, name it in --service once and then leave it out.", service)
	}
	if c.options.Services == nil && len(c.services) > 0 {
		report("Kept the accounts of %s, since --service was not given.", strings.Join(c.services, ", "))
	}
	if planned[access.Operator] == nil {
		report("Kept the operator's login, whose password is not in the cluster. --rotate %s puts a new one there.", access.Operator)
	}
	if planned[authorityDir] == nil {
		report("Kept the authority, whose key is not in the cluster. A new host or certificate will need it.")
	}
	for _, folder := range slices.Sorted(maps.Keys(planned)) {
		if trusted := planned[folder][caFile]; trusted != nil && !bytes.Contains(trusted, planned[serverDir][caFile]) {
			report("Kept %s of %s, which is not the authority of %s. Remove the key to get that one.", caFile, c.describe(folder), c.describe(serverDir))
		}
	}
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}
