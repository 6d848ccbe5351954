package bus

import (
	"context"
	"reflect"
)

// Announcer publishes a writer's catalog and heartbeat.
type Announcer struct {
	writer    *Writer
	announced Catalog
	revision  Revision
}

// NewAnnouncer returns an announcer that has announced nothing yet.
func NewAnnouncer(writer *Writer) *Announcer { return &Announcer{writer: writer} }

// Announce says that the catalog holds now. It keeps the catalog, which the
// caller must not change. Its errors include those of [Writer.Verify].
func (a *Announcer) Announce(ctx context.Context, catalog Catalog) error {
	conn := a.writer.conn
	// Read before verifying: the write below then fails if a successor's came between.
	stored, readErr := conn.last(ctx, RecordStream, catalogSubject)
	if err := a.writer.Verify(ctx); err != nil {
		return err
	}
	if readErr != nil {
		return readErr
	}
	var current Revision
	if stored != nil {
		current = Revision(stored.Sequence)
	}
	catalog.Incarnation = a.writer.incarnation
	if current != a.revision || !reflect.DeepEqual(catalog, a.announced) {
		revision, err := Put(ctx, conn, catalogSubject, catalog, current, 0)
		if err != nil {
			return err
		}
		a.announced, a.revision = catalog, revision
	}
	_, err := Put(ctx, conn, heartbeatSubject, heartbeat{Catalog: a.revision, Sequence: a.writer.LastSeq()}, AnyRevision, 0)
	return err
}
