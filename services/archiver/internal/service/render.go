package service

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/credential"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/reconcile"
)

type credentialOptions struct{ added, exempt []string }

func (o *credentialOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&o.added, "conceal", nil, "`places` of further credentials, as KIND or KIND:PATH, where * stands for anything")
	flags.StringSliceVar(&o.exempt, "no-conceal", nil, "`places` whose values are no credentials, and are archived in clear")
}

func (o credentialOptions) compile() (rules credential.Rules, err error) {
	if rules.Added, err = credential.ParseRules(o.added); err != nil {
		return rules, fmt.Errorf("--conceal: %w", err)
	}
	if rules.Exempt, err = credential.ParseRules(o.exempt); err != nil {
		return rules, fmt.Errorf("--no-conceal: %w", err)
	}
	return rules, nil
}

var errWouldWithhold = errors.New("the file has encrypted credentials, which would be lost: give --age-recipients, or remove the file")

// renderer makes objects' files.
type renderer struct {
	rules credential.Rules
	// encryption returns nil if there are no recipients. known is false until the watcher has said.
	encryption func() (keys *event.Encryption, known bool)
}

// render returns an object's file, or nothing for a Secret that the watcher did not encrypt.
// held returns the file that it has now.
func (r renderer) render(key event.Key, object manifest.Object, held func() []byte) (file []byte, withheld bool, err error) {
	if key.Resource == secrets {
		return []byte(manifest.TakeSupplement(object).Sealed), false, nil
	}
	manifest.Clean(object)
	keys, known := r.encryption()
	switch {
	case keys != nil:
		err = r.rules.Encrypt(key, object, credential.Keys(*keys), held)
	case !r.rules.Conceal(key.Resource, object, credential.Withhold):
	case !known:
		err = reconcile.After(catalogDelay)
	case credential.HasEncrypted(held()):
		err = errWouldWithhold
	default:
		withheld = true
	}
	return manifest.YAML(object), withheld, err
}
