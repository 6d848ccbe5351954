package credentials

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/crypto/bcrypt"

	"github.com/switchyard-k8s/switchyard/internal/app/textfile"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/access"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

// hashes has the bcrypt hash of each user's password. The accounts, a thousand
// times as large, follow from it.
type hashes map[string]string

const usersFormat = 1

// usersDocument is the content of usersFile.
type usersDocument struct {
	Format int    `json:"format"`
	Users  hashes `json:"users"`
}

// ExpandAccounts writes the broker's accounts to the file out, given the
// directory where the Secret nats-server is mounted.
func ExpandAccounts(from, out string) error {
	accounts, err := readHashes(from)
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	config, err := accounts.expand()
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	if err := replaceFile(out, config); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	return nil
}

// readHashes reads the servers' folder.
func readHashes(dir string) (hashes, error) {
	for _, file := range hashFiles {
		content, err := textfile.Read(filepath.Join(dir, file))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		return decodeHashes(file, content)
	}
	return nil, fmt.Errorf("%s has neither %s nor %s: mount the Secret %s there", dir, usersFile, accountsFile, serverDir)
}

// hashFiles are where hashes may be, and the first that exists counts. The first
// release stored only the expanded accounts, and an apply may leave them behind.
var hashFiles = []string{usersFile, accountsFile}

func decodeHashes(file string, content []byte) (hashes, error) {
	var (
		document = usersDocument{Format: usersFormat}
		err      error
	)
	if file == accountsFile {
		document.Users, err = access.Users(string(content))
	} else {
		err = json.Unmarshal(content, &document)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if document.Format != usersFormat {
		return nil, fmt.Errorf("%s has format %d, and this release reads format %d", file, document.Format, usersFormat)
	}
	for _, user := range sortedSet(document.Users.users(), []string{access.Operator, watcher}) {
		// The broker would take anything else, even nothing, for the password itself.
		if _, err := bcrypt.Cost([]byte(document.Users[user])); err != nil {
			return nil, fmt.Errorf("%s has no bcrypt hash for the user %q", file, user)
		}
	}
	return document.Users, nil
}

func (h hashes) users() []string { return slices.Sorted(maps.Keys(h)) }

// set keeps a hash that fits, since a new one would differ by its salt.
func (h hashes) set(user string, password []byte) error {
	if bcrypt.CompareHashAndPassword([]byte(h[user]), password) == nil {
		return nil
	}
	// 130 random bits need no stretching, which would slow every reconnect.
	hash, err := bcrypt.GenerateFromPassword(password, bcrypt.MinCost)
	h[user] = string(hash)
	return err
}

func (h hashes) encode() ([]byte, error) {
	content, err := json.MarshalIndent(usersDocument{Format: usersFormat, Users: h}, "", "  ")
	return append(content, '\n'), err
}

func (h hashes) expand() ([]byte, error) {
	services := maps.Clone(h)
	delete(services, access.Operator)
	delete(services, watcher)
	delete(services, stream.Viewer)
	config, err := access.Config(access.Passwords{Operator: h[access.Operator], Watcher: h[watcher], Viewer: h[stream.Viewer], Services: services})
	return []byte(config), err
}
