package restore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/credential"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/document"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/layout"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/sops"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/archive"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/omission"
)

// contents is what an archive holds at one moment.
type contents struct {
	origin origin
	items  []*item
	spool  objects
	// kinds are the cluster's, and those that the archive's CRDs define.
	kinds kinds
}

// loader reads an archive for a restore.
type loader struct {
	identities []age.Identity
	mapping    mapping
	// includeStale takes every file for current.
	includeStale bool
	report       *report
}

// load reads every object. A file that it cannot read is a failure, and the rest go on.
// served is empty if there is no cluster to ask.
func (l loader) load(ctx context.Context, files store.Files, served kinds, spool objects) (c *contents, err error) {
	c = &contents{spool: spool, kinds: maps.Clone(served)}
	if c.origin.uid, err = archive.ClusterOf(files); err != nil {
		return nil, err
	}
	paths, err := files.Paths()
	if err != nil {
		return nil, err
	}
	for i, file := range paths {
		l.report.bar.Set("Reading", i, len(paths))
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		// Hidden files are the repository's own, such as its CI settings.
		if strings.Contains("/"+file, "/.") || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(file))) {
			continue
		}
		if err := l.loadFile(c, files, file); err != nil {
			l.report.fail(file, err)
		}
	}
	lacking, _, err := omission.Read(files)
	l.report.lacks = describeOmissions(lacking, err)
	if reason := lacking.HidesOutdated(); reason != "" && !l.includeStale {
		return nil, fmt.Errorf("the archive has over %d omissions of one kind (%s), so old files cannot be told from current ones: restore an earlier commit, or pass --include-stale", omission.MaxItems, reason)
	}
	outdated := lacking.Outdated()
	for _, it := range c.items {
		if len(served) == 0 {
			c.kinds.guess(it)
		}
		l.resolve(c.kinds, it, outdated)
	}
	return c, nil
}

// loadFile adds all of a file's objects, or none.
func (l loader) loadFile(c *contents, files store.Files, file string) error {
	content, err := files.Read(file)
	if err != nil {
		return err
	}
	if len(bytes.TrimSpace(content)) == 0 {
		return errors.New("the file is empty")
	}
	var items []*item
	err = document.Parse(content, l.identities, func(d document.Document) error {
		it, err := l.newItem(c, d)
		it.file, items = file, append(items, it)
		return err
	})
	if err != nil {
		return err
	}
	if c.items = append(c.items, items...); len(items) == 0 {
		l.report.say("ignored   %s: it holds no Kubernetes object", file)
	}
	return nil
}

func (l loader) newItem(c *contents, d document.Document) (*item, error) {
	object := d.Object
	if info, known := c.kinds.of(object); known {
		object["kind"] = info.kind
	}
	it := &item{id: idOf(object), apiVersion: manifest.String(object, "apiVersion"), labels: manifest.Labels(object), err: d.Sealed}
	if errors.Is(it.err, sops.ErrNoIdentity) {
		it.err = fmt.Errorf("%w: see --age-identity-file", it.err)
	}
	switch it.kind {
	case crdKind:
		c.kinds.addCRD(object)
	case namespaceKind:
		c.origin.learn(object)
	case secretKind:
		it.secretType = cmp.Or(manifest.String(object, "type"), "Opaque")
	case volumeKind:
		it.claimedFrom = manifest.String(object, "spec", "claimRef", "namespace")
	case clusterBindingKind:
		it.subjects = accountsOf(object)
	}
	it.mayHaveFinished = it.kind == "Job.batch" && manifest.String(object, "metadata", "creationTimestamp") != "" && object["status"] == nil
	manifest.CleanFile(object)
	it.remapped = l.mapping.apply(object)
	it.owners, it.needs = manifest.Maps(object, "metadata", "ownerReferences"), needsOf(object)
	it.rank, it.skip, it.conceals = rank(object), skipReason(object), credential.HasConcealed(object)

	var err error
	if it.body, err = c.spool.add(object); errors.Is(err, errObjectTooLarge) {
		it.err, err = err, nil
	}
	return it, err
}

// resolve fills in what depends on the item's kind, whose CRD may have come later in the archive.
func (l loader) resolve(known kinds, it *item, outdated func(omission.Subject) omission.Reason) {
	info, isKnown := known.lookUp(it.apiVersion, it.groupKind().Kind)
	if isKnown {
		if it.kind, it.namespace = info.groupKind(), cmp.Or(it.namespace, "default"); !info.namespaced {
			it.namespace = ""
		}
		it.definition = id{kind: crdKind, name: string(info.resource())}
	}
	it.target = l.mapping.id(it.id)

	// What people put there themselves was never kept up, and is theirs to judge.
	key := event.Key{Resource: info.resource(), Namespace: it.namespace, Name: it.name}
	if l.includeStale || it.skip != "" || !isKnown || !layout.IsPathOf(it.file, key, info.kind) {
		return
	}
	switch reason := outdated(omission.Subject{Key: key, Kind: info.kind, Labels: it.labels, Owned: len(it.owners) > 0, SecretType: it.secretType}); reason {
	case "":
	case omission.TooLarge, omission.Unwritten:
		it.err = fmt.Errorf("its last change was not archived (%s); --include-stale restores the older state", reason)
	default:
		it.skip = skipStale
	}
}

// open returns an item's object, under its name in the cluster.
func (c *contents) open(it *item) (object manifest.Object, err error) {
	if object, err = c.spool.get(it.body); err != nil {
		return nil, err
	}
	metadata := manifest.Map(object, "metadata")
	object["kind"], metadata["name"] = it.groupKind().Kind, it.target.name
	if metadata["namespace"] = it.target.namespace; it.target.namespace == "" {
		delete(metadata, "namespace")
	}
	return object, nil
}
