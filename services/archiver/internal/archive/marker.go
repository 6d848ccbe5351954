package archive

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/store"
)

const (
	// markerPath has no .yaml, so that kubectl apply passes over it.
	markerPath = ".switchyard-archive"
	// Format 2 has a ledger, and placeholders for credentials, which a reader of 1 would take for values.
	format = 2
)

// Layout says how an archive's files are named.
type Layout string

// The layouts. Auto continues an archive in its own, and starts one in Switchyard's.
const (
	Auto       Layout = "auto"
	Switchyard Layout = "switchyard"
	Katafygio  Layout = "katafygio"
)

// marker says whose an archive is, and how to read it.
type marker struct {
	Format  int    `json:"format"`
	Cluster string `json:"cluster"`
	Layout  Layout `json:"layout"`
}

// ClusterOf returns the identity of the cluster that an archive is of, or "" if
// it does not say. It refuses an archive of a newer release.
func ClusterOf(files store.Files) (string, error) {
	m, err := readMarker(files)
	return m.Cluster, err
}

// readMarker returns the zero marker if the archive has none.
func readMarker(files store.Files) (m marker, err error) {
	content, err := files.Read(markerPath)
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	}
	if err == nil {
		err = yaml.Unmarshal(content, &m)
	}
	m.Layout = Layout(strings.ToLower(string(m.Layout)))
	switch {
	case err != nil:
		return m, fmt.Errorf("read %s: %w", markerPath, err)
	case m.Format > format:
		return m, fmt.Errorf("the archive has format %d, and this release reads %d", m.Format, format)
	case m.Format < 1 || m.Cluster == "" || (m.Layout != Switchyard && m.Layout != Katafygio):
		return m, fmt.Errorf("%s needs a format, a cluster and a layout: mend it", markerPath)
	}
	return m, nil
}

func (m marker) encode() []byte {
	return manifest.YAML(manifest.Object{"format": int64(m.Format), "cluster": m.Cluster, "layout": string(m.Layout)})
}
