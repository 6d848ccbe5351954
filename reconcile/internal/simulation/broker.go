package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/switchyard-k8s/switchyard/internal/brokerauth/access"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

const password = "not-secret"

// broker is one nats-server with the shipped accounts, and its stores on disk.
type broker struct {
	dir, accounts string
	// server is nil while it is down, and life ends when it goes.
	server *server.Server
	life   context.Context
	end    context.CancelFunc
	store  string
	copies int
}

func newBroker(dir string, services []string) *broker {
	passwords := access.Passwords{Operator: password, Watcher: password, Services: map[string]string{}}
	for _, name := range services {
		passwords.Services[name] = password
	}
	accounts, err := access.Config(passwords)
	must(err)
	b := &broker{dir: dir, accounts: accounts}
	b.start(b.emptyStore())
	return b
}

func login(user string, over *link) stream.Options {
	return stream.Options{URL: "nats://" + user + ":" + password + "@127.0.0.1", InProcess: over}
}

func (b *broker) start(store string) {
	options := &server.Options{}
	must(options.ProcessConfigString(b.accounts + fmt.Sprintf("server_name: n\njetstream: {store_dir: %q, max_file_store: 1GB, max_memory_store: 1GB}", store)))
	options.NoSigs, options.NoLog, options.DontListen = true, true, true
	s, err := server.NewServer(options)
	must(err)
	if s.Start(); !s.ReadyForConnections(time.Minute) || !s.JetStreamEnabled() {
		must(errors.New("the broker does not start"))
	}
	b.server, b.store = s, store
	b.life, b.end = context.WithCancel(context.Background())
}

func (b *broker) emptyStore() string {
	b.copies++
	return filepath.Join(b.dir, fmt.Sprint(b.copies))
}

// snapshot returns a store as a kill -9 would leave it now.
func (b *broker) snapshot() string {
	store := b.emptyStore()
	must(os.CopyFS(store, os.DirFS(b.store)))
	return store
}

// written returns the last sequence of each stream.
func (b *broker) written() map[string]uint64 {
	info, err := b.server.Jsz(&server.JSzOptions{Accounts: true, Streams: true})
	must(err)
	sequences := map[string]uint64{}
	for _, account := range info.AccountDetails {
		for _, stream := range account.Streams {
			sequences[stream.Name] = stream.State.LastSeq
		}
	}
	return sequences
}

// kill returns what is left on the disk.
func (b *broker) kill() (store string) {
	store, s := b.snapshot(), b.server
	b.server = nil
	b.end()
	s.Shutdown()
	must(os.RemoveAll(b.store))
	return store
}

// replaceStream puts one stream of a store back to another store's.
func replaceStream(store, older, name string) {
	path := filepath.Join("jetstream", "SWITCHYARD", "streams", name)
	must(os.RemoveAll(filepath.Join(store, path)))
	_ = os.Rename(filepath.Join(older, path), filepath.Join(store, path)) // It may not have existed then.
}
