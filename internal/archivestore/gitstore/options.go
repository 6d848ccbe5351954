package gitstore

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

var scpLike = regexp.MustCompile(`^[^/]+:`)

// Options say where the repository is, and how to reach its remote.
type Options struct {
	Dir            string
	URL            string
	Branch         string
	Timeout        time.Duration
	Username       string
	PasswordFile   string
	CAFile         string
	SSHKeyFile     string
	KnownHostsFile string

	// password was taken out of the URL.
	password string
}

// AddFlags binds the options to flags. The first three are katafygio's.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVarP(&o.Dir, "local-dir", "e", "./kubernetes-backup", "`directory` of the archive")
	flags.StringVarP(&o.URL, "git-url", "g", "", "`URL` of the remote repository; unset means none")
	flags.DurationVarP(&o.Timeout, "git-timeout", "t", 5*time.Minute, "deadline of each git command")
	flags.StringVar(&o.Branch, "git-branch", "", "`name` of the branch; unset means the directory's, else the remote's default, else main")
	flags.StringVar(&o.Username, "git-username", "", "`name` to log in with over HTTPS; unset means the URL's, else git")
	flags.StringVar(&o.PasswordFile, "git-password-file", "", "`file` that holds the password or token for HTTPS")
	flags.StringVar(&o.CAFile, "git-ca-file", "", "`file` of CAs to verify an HTTPS remote with")
	flags.StringVar(&o.SSHKeyFile, "git-ssh-key-file", "", "`file` that holds the private key for SSH")
	flags.StringVar(&o.KnownHostsFile, "git-known-hosts-file", "", "known_hosts `file` to verify an SSH remote with")
}

// normalize makes paths absolute, as git runs elsewhere, and takes credentials
// out of the URL, which git passes to its helpers as an argument.
func (o *Options) normalize() (err error) {
	if _, err := exec.LookPath("git"); err != nil {
		return errors.New("git is not on PATH: install it, or use --no-git")
	}
	if o.Timeout <= 0 {
		return fmt.Errorf("--git-timeout is %v: it must be positive", o.Timeout)
	}
	if o.Branch != "" && (strings.HasPrefix(o.Branch, "-") || exec.Command("git", "check-ref-format", "refs/heads/"+o.Branch).Run() != nil) {
		return fmt.Errorf("--git-branch: %q is not a name that git allows", o.Branch)
	}
	if o.Dir, err = filepath.Abs(o.Dir); err != nil {
		return fmt.Errorf("--local-dir: %w", err)
	}
	for flag, file := range map[string]*string{
		"--git-password-file": &o.PasswordFile, "--git-ca-file": &o.CAFile, "--git-ssh-key-file": &o.SSHKeyFile, "--git-known-hosts-file": &o.KnownHostsFile,
	} {
		if *file == "" {
			continue
		}
		if *file, err = filepath.Abs(*file); err == nil {
			_, err = os.ReadFile(*file)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", flag, err)
		}
	}
	return o.normalizeURL()
}

// normalizeURL never quotes the URL.
func (o *Options) normalizeURL() (err error) {
	o.URL = strings.TrimSpace(o.URL)
	switch {
	case o.URL == "":
	case strings.HasPrefix(o.URL, "-"), strings.Contains(strings.SplitN(o.URL, "/", 2)[0], "::"):
		return errors.New("--git-url must be an HTTP(S) or SSH address, or a path")
	case strings.Contains(o.URL, "://"):
		parsed, err := url.Parse(o.URL)
		if err != nil {
			return errors.New("--git-url is not a valid URL: percent-encode any password in it, or use --git-password-file")
		}
		if parsed.User != nil && strings.HasPrefix(parsed.Scheme, "http") {
			// A token may stand as the user name, too.
			o.password, _ = parsed.User.Password()
			o.Username, parsed.User = cmp.Or(o.Username, parsed.User.Username()), nil
		} else if parsed.User != nil {
			parsed.User = url.User(parsed.User.Username())
		}
		o.URL = parsed.String()
	case !scpLike.MatchString(o.URL):
		o.URL, err = filepath.Abs(o.URL)
	}
	return err
}
