// Package access writes the nats-server configuration that confines each service.
//
// Permissions alone cannot: the server does not check a request's reply
// subject, so a service could have an answer written to any subject that a
// stream listens on. Each service therefore gets an account of its own, where
// such an answer goes nowhere, and imports only what it needs from the account
// that holds the streams. Permissions then limit it to its own consumers, and
// package gate to its own resources.
//
// The one thing that a service exports is its replicas' answers, which reach
// only the reply subject that the asker chose. The viewer is confined in the same way.
package access

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/switchyard-k8s/switchyard/internal/stream"
)

const (
	busAccount = "SWITCHYARD"
	blockStart = "accounts: "
	api        = "$JS.API."
	// resets is where a cursor's owner overhears a replay.
	resets = stream.ResetPrefix + "*"
)

// answers matches the reply subjects that the server gives to requests from
// another account. allow_responses would instead have it remember the reply
// subject of every event that it delivers.
const answers = "_R_.>"

// Operator is the user for people and their tools, which may do anything.
const Operator = "operator"

// Passwords holds each user's password, in clear or as a bcrypt hash.
type Passwords struct {
	Operator, Watcher string
	// Viewer is that of the user who may only read. Unset, there is none.
	Viewer string
	// Services is keyed by service name, which is also the user name.
	Services map[string]string
}

type account struct {
	JetStream bool     `json:"jetstream,omitempty"`
	Users     []user   `json:"users"`
	Exports   []export `json:"exports,omitempty"`
	Imports   []share  `json:"imports,omitempty"`
}

type user struct {
	Name        string       `json:"user"`
	Password    string       `json:"password"`
	Permissions *permissions `json:"permissions,omitempty"`
}

type permissions struct {
	Publish   []string `json:"publish"`
	Subscribe []string `json:"subscribe"`
}

type export struct {
	Service      string   `json:"service,omitempty"`
	Stream       string   `json:"stream,omitempty"`
	ResponseType string   `json:"response_type,omitempty"`
	Accounts     []string `json:"accounts,omitempty"`
}

type share struct {
	Service *origin `json:"service,omitempty"`
	Stream  *origin `json:"stream,omitempty"`
	// To is the subject in the importing account, if that differs.
	To string `json:"to,omitempty"`
}

type origin struct {
	Account string `json:"account"`
	Subject string `json:"subject"`
}

// Config returns the "accounts" block of a nats-server configuration.
func Config(passwords Passwords) (string, error) {
	hub := &account{
		JetStream: true,
		Users:     []user{{Name: Operator, Password: passwords.Operator}, {Name: string(stream.WatcherGroup), Password: passwords.Watcher}},
		// One pull request gets many answers.
		Exports: []export{{Service: "$JS.API.>", ResponseType: "stream"}, {Service: "$JS.ACK.>"}, {Stream: resets}, {Stream: stream.RollCall}},
	}
	accounts := map[string]*account{busAccount: hub}
	for _, service := range slices.Sorted(maps.Keys(passwords.Services)) {
		own, err := serviceAccount(service, passwords.Services[service])
		if err != nil {
			return "", err
		}
		hub.connect(accounts, own)
	}
	if passwords.Viewer != "" {
		viewer := viewerAccount(passwords.Viewer)
		hub.connect(accounts, viewer)
		viewer.Exports = []export{{Stream: stream.RollCall}}
		for _, service := range slices.Sorted(maps.Keys(passwords.Services)) {
			joinRollCall(viewer, accounts[accountOf(service)], service)
		}
	}
	var out strings.Builder
	out.WriteString(blockStart)
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(accounts)
	return out.String(), err
}

func accountOf(user string) string { return busAccount + "_" + user }

// connect adds a user's own account, and has the hub export what that imports, and import what it exports.
func (a *account) connect(accounts map[string]*account, own *account) {
	name := accountOf(own.Users[0].Name)
	accounts[name] = own
	for _, exported := range own.Exports {
		a.Imports = append(a.Imports, share{Service: &origin{name, exported.Service}})
	}
	for _, imported := range own.Imports {
		switch from := cmp.Or(imported.Stream, imported.Service); {
		case strings.HasPrefix(from.Subject, "$JS."), imported.Stream != nil && from.Subject == stream.RollCall:
		case imported.Stream != nil:
			a.Exports = append(a.Exports, export{Stream: from.Subject, Accounts: []string{name}})
		default:
			a.Exports = append(a.Exports, export{Service: from.Subject, Accounts: []string{name}})
		}
	}
}

// Users returns the password of each user in a block that [Config] wrote. It
// refuses a user that was added by hand, whom Config would give another account.
func Users(config string) (map[string]string, error) {
	var accounts map[string]account
	if block, found := strings.CutPrefix(config, blockStart); !found || json.Unmarshal([]byte(block), &accounts) != nil {
		return nil, errors.New("these are not the accounts that Switchyard wrote")
	}
	passwords := map[string]string{}
	for name, account := range accounts {
		for _, user := range account.Users {
			home := busAccount + "_" + user.Name
			if user.Name == Operator || user.Name == string(stream.WatcherGroup) {
				home = busAccount
			}
			if name != home {
				return nil, fmt.Errorf("the user %q of the account %q is not one that Switchyard wrote", user.Name, name)
			}
			passwords[user.Name] = user.Password
		}
	}
	return passwords, nil
}
