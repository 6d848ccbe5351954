package archive

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/document"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/layout"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
)

// adopt starts the ledger of an archive from before there was one: format 1, or katafygio's own.
func (a *Archive) adopt(hasMarker bool) error {
	paths, err := a.tree.Paths()
	if err != nil {
		return err
	}
	for _, path := range paths {
		_, _, _, isLegacy := layout.ParseKatafygio(path)
		switch {
		case !hasMarker:
			if a.layout == Katafygio && isKatafygios(a.tree, path) {
				a.ledger.set(path, true)
			}
		case layout.IsObjectPath(path) || (isLegacy && a.layout == Katafygio):
			// Format 1 gave a deeply nested object a file of any size.
			if content, err := a.tree.Read(path); errors.Is(err, store.ErrTooLarge) || len(content) > document.MaxBytes || (err == nil && LooksGenerated(content)) {
				a.ledger.set(path, true)
			}
		}
	}
	return a.ledger.save()
}

// isKatafygios reports whether a file is named for what it holds, and is as katafygio
// writes them: with the creationTimestamp that a manifest lacks, and without the UID that kubectl get shows.
func isKatafygios(files store.Files, path string) bool {
	namespace, kind, name, ok := layout.ParseKatafygio(path)
	if !ok {
		return false
	}
	id, _ := identify(files, path) // Then it has no name.
	if strings.ToLower(id.Kind) != kind || id.Metadata.Name != name || id.Metadata.Namespace != namespace || id.Metadata.UID != "" || id.Metadata.Created.IsZero() {
		return false
	}
	content, err := files.Read(path)
	return err == nil && LooksGenerated(content)
}

// LooksGenerated reports whether a file could be the archiver's or katafygio's: one
// document in block style, with its keys and those of its metadata in order, and no comment.
func LooksGenerated(content []byte) bool {
	file, err := document.Node(content)
	if err != nil || hasComment(file) || file.Content[0].Style != 0 {
		return false
	}
	root := file.Content[0]
	for pair := range slices.Chunk(root.Content, 2) {
		if pair[0].Value == "metadata" {
			return isSorted(root) && isSorted(pair[1]) && pair[1].Style == 0
		}
	}
	return false
}

func isSorted(mapping *yaml.Node) bool {
	for i := 2; i < len(mapping.Content); i += 2 {
		if mapping.Content[i-2].Value > mapping.Content[i].Value {
			return false
		}
	}
	return true
}

func hasComment(node *yaml.Node) bool {
	return node.HeadComment+node.LineComment+node.FootComment != "" || slices.ContainsFunc(node.Content, hasComment)
}
