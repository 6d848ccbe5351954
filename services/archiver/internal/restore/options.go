package restore

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/switchyard-k8s/switchyard/internal/archivestore/gitstore"
	"github.com/switchyard-k8s/switchyard/internal/kube"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/source"
)

type options struct {
	undelete bool

	source   source.Source
	kube     kube.Options
	version  gitstore.Version
	scope    scope
	mapping  mapping
	existing policy
	patience time.Duration

	dryRun, includeStale bool

	// typed holds the flags that configure parses.
	typed struct {
		selector, existing         string
		namespaces, storageClasses []string
	}
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	flags.BoolVarP(&o.dryRun, "dry-run", "d", false, "show a diff of what would change, and change nothing")
	source.AddVersionFlags(flags, &o.version)
	flags.StringSliceVarP(&o.scope.namespaces, "namespace", "n", nil, "restore only from these `namespaces`")
	flags.StringSliceVar(&o.scope.kinds, "kind", nil, "restore only these `kinds`, named as kubectl takes them")
	flags.StringVarP(&o.typed.selector, "selector", "l", "", "restore only the objects that match this label `selector`")
	flags.StringSliceVar(&o.scope.excludedNamespaces, "exclude-namespaces", nil, "`names` of namespaces to leave out")
	flags.StringSliceVar(&o.scope.excludedKinds, "exclude-kind", nil, "`kinds` to leave out")
	flags.StringSliceVar(&o.typed.namespaces, "map-namespace", nil, "`old=new` pairs: restore a namespace under another name")
	flags.StringSliceVar(&o.typed.storageClasses, "map-storage-class", nil, "`old=new` pairs: give volumes and claims another storage class")
	unset := "update in the archive's own cluster, but for CRDs, and keep in any other"
	if o.undelete {
		unset = string(keep)
	}
	flags.StringVar(&o.typed.existing, "existing", "", "`policy` for objects that the cluster has: keep or update; unset means "+unset)
	flags.DurationVar(&o.patience, "retry-timeout", 2*time.Minute, "how long to retry, after all else, what may yet pass, such as objects behind a webhook")
	flags.BoolVar(&o.includeStale, "include-stale", false, "also restore files that the archiver no longer keeps up")
	flags.BoolVar(&o.scope.machines, "include-machines", false, "also restore objects that would create machines")
	o.source.AddFlags(flags)
	o.kube.AddFlags(flags)
	flags.Lookup("kubeconfig").Usage = source.KubeconfigUsage
}

func (o *options) configure(flags *pflag.FlagSet) error {
	if err := o.configureScope(flags.Args()); err != nil {
		return err
	}
	if o.existing = policy(strings.ToLower(strings.TrimSpace(o.typed.existing))); o.undelete {
		o.existing = cmp.Or(o.existing, keep)
	}
	switch {
	case o.existing != byOrigin && o.existing != keep && o.existing != update:
		return fmt.Errorf("--existing is %q: use keep or update", o.typed.existing)
	case o.patience < 0:
		return fmt.Errorf("--retry-timeout is %v: it must not be negative", o.patience)
	}
	o.kube.Kubeconfig = cmp.Or(o.kube.Kubeconfig, kube.HomeKubeconfig())
	return o.source.Configure()
}

func (o *options) configureScope(args []string) (err error) {
	source.Tidy(&o.scope.namespaces, &o.scope.kinds, &o.scope.excludedNamespaces, &o.scope.excludedKinds)
	if o.scope.objects, err = source.ParseObjectNames(args); err != nil {
		return err
	}
	if o.undelete && len(args) != 1 {
		return errors.New("name one object, as in namespace/shop, or deploy/web -n shop")
	}
	if o.scope.selector, err = labels.Parse(o.typed.selector); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	if o.mapping.namespaces, err = parseRenames(o.typed.namespaces, validation.IsDNS1123Label); err != nil {
		return fmt.Errorf("--map-namespace: %w", err)
	}
	if o.mapping.storageClasses, err = parseRenames(o.typed.storageClasses, validation.IsDNS1123Subdomain); err != nil {
		return fmt.Errorf("--map-storage-class: %w", err)
	}
	return nil
}
