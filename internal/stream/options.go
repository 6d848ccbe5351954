package stream

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"

	"github.com/switchyard-k8s/switchyard/internal/app/textfile"
)

// Options say how to reach the broker. Secrets come from files, which are read
// again at each connect so that they can be rotated.
type Options struct {
	URL          string
	User         string
	PasswordFile string
	CredsFile    string
	CAFile       string
	CertFile     string
	KeyFile      string
	// Password and Authority stand in for the files, and Dial for the network, for a tool that found them by itself.
	Password  string
	Authority *x509.CertPool
	Dial      func(network, address string) (net.Conn, error)
	// InProcess, if set, replaces all of the above.
	InProcess nats.InProcessConnProvider
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.URL, "nats-url", "", "`URL` of the broker, or several with commas")
	flags.StringVar(&o.User, "nats-user", "", "`name` to log in to the broker with")
	flags.StringVar(&o.PasswordFile, "nats-password-file", "", "`file` that holds that user's password")
	flags.StringVar(&o.CredsFile, "nats-creds", "", "NATS credentials `file` (JWT and seed)")
	flags.StringVar(&o.CAFile, "nats-ca", "", "`file` of CAs to verify the broker with; turns TLS on")
	flags.StringVar(&o.CertFile, "nats-cert", "", "client certificate `file`")
	flags.StringVar(&o.KeyFile, "nats-key", "", "`file` that holds the client certificate's key")
}

// Validate finds bad settings without contacting the broker.
func (o Options) Validate() error {
	_, err := o.clientOptions()
	return err
}

func (o Options) clientOptions() ([]nats.Option, error) {
	if o.InProcess != nil {
		return []nats.Option{nats.InProcessServer(o.InProcess)}, nil
	}
	if err := validateURLs(o.URL); err != nil {
		return nil, err
	}
	if (o.User == "") != (o.PasswordFile == "" && o.Password == "") {
		return nil, errors.New("--nats-user and --nats-password-file go together")
	}
	if (o.CertFile == "") != (o.KeyFile == "") {
		return nil, errors.New("--nats-cert and --nats-key go together")
	}
	var options []nats.Option
	if o.Password != "" {
		options = append(options, nats.UserInfo(o.User, o.Password))
	}
	if o.Authority != nil {
		options = append(options, nats.Secure(&tls.Config{RootCAs: o.Authority, MinVersion: tls.VersionTLS12}))
	}
	if o.Dial != nil {
		options = append(options, nats.SkipHostLookup(), nats.IgnoreDiscoveredServers())
	}
	for _, setting := range []struct {
		flag, file string
		option     nats.Option
	}{
		{"--nats-password-file", o.PasswordFile, nats.UserInfoHandler(o.login)},
		{"--nats-creds", o.CredsFile, nats.UserCredentials(o.CredsFile)},
		{"--nats-ca", o.CAFile, nats.RootCAs(o.CAFile)},
		{"--nats-cert", o.CertFile, nats.ClientCert(o.CertFile, o.KeyFile)},
	} {
		if setting.file == "" {
			continue
		}
		_, err := os.ReadFile(setting.file)
		if err == nil {
			err = setting.option(&nats.Options{})
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", setting.flag, err)
		}
		options = append(options, setting.option)
	}
	return options, nil
}

func (o Options) login() (user, password string) {
	// If the file has gone, the broker's refusal makes the process unready.
	password, _ = textfile.ReadPassword(o.PasswordFile)
	return o.User, password
}

// validateURLs never quotes a URL, which may hold a password.
func validateURLs(list string) error {
	if strings.TrimSpace(list) == "" {
		return errors.New("--nats-url (or NATS_URL) is needed")
	}
	for i, text := range strings.Split(list, ",") {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		parsed, err := url.Parse(text)
		if err != nil || parsed.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, parsed.Scheme) {
			return fmt.Errorf("--nats-url: entry %d is not a URL like nats://host:4222", i+1)
		}
	}
	return nil
}
