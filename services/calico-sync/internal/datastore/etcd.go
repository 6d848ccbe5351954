package datastore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/switchyard-k8s/switchyard/services/calico-sync/internal/calico"
)

const (
	pageSize       = 2000
	requestTimeout = 10 * time.Second
)

var (
	errNotConnected = errors.New("not connected to etcd")
	errRestored     = errors.New("etcd's revision went back, as after a restore")
)

// Etcd is Calico's etcdv3 datastore. A change is one transaction.
type Etcd struct {
	// Config is asked at each connect, so that credentials can be rotated.
	Config func() (clientv3.Config, error)

	session atomic.Pointer[etcdSession]
}

type etcdSession struct {
	*clientv3.Client
	// revision is the highest that etcd has shown us.
	revision atomic.Int64
	end      context.CancelCauseFunc
}

// Follow implements [Backend].
func (e *Etcd) Follow(ctx context.Context, mirror *Mirror) error {
	config, err := e.Config()
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	config.Context = ctx
	client, err := clientv3.New(config)
	if err != nil {
		return fmt.Errorf("connect to etcd: %w", err)
	}
	defer func() { _ = client.Close() }()
	s := &etcdSession{Client: client, end: end}
	records, err := s.list(ctx)
	if err != nil {
		return fmt.Errorf("list %s in etcd: %w", root, err)
	}
	e.session.Store(s)
	defer e.session.Store(nil)
	mirror.Load(records)

	// Without a leader a member would go on showing us nothing.
	for response := range client.Watch(clientv3.WithRequireLeader(ctx), root, clientv3.WithPrefix(), clientv3.WithRev(s.revision.Load()+1)) {
		if err := response.Err(); err != nil {
			return fmt.Errorf("watch etcd: %w", err)
		}
		for _, event := range response.Events {
			if s.revision.Store(event.Kv.ModRevision); event.Type == mvccpb.DELETE {
				mirror.Set(string(event.Kv.Key), nil)
			} else if record := recordOf(event.Kv); record != nil {
				mirror.Set(record.Location, record)
			}
		}
	}
	return fmt.Errorf("watch etcd: %w", cmp.Or(context.Cause(ctx), errNotConnected))
}

// list reads all pages at the revision of the first.
func (s *etcdSession) list(ctx context.Context) (records []*calico.Record, err error) {
	for from := root; ; {
		limited, cancel := context.WithTimeout(ctx, requestTimeout)
		page, err := s.Get(limited, from, clientv3.WithRange(clientv3.GetPrefixRangeEnd(root)), clientv3.WithLimit(pageSize), clientv3.WithRev(s.revision.Load()))
		cancel()
		if err != nil {
			return nil, err
		}
		s.revision.CompareAndSwap(0, page.Header.Revision)
		for _, pair := range page.Kvs {
			if record := recordOf(pair); record != nil {
				records = append(records, record)
			}
		}
		if !page.More {
			return records, nil
		}
		from = string(page.Kvs[len(page.Kvs)-1].Key) + "\x00"
	}
}

func recordOf(pair *mvccpb.KeyValue) *calico.Record {
	id, known := identify(string(pair.Key))
	if !known {
		return nil
	}
	record := &calico.Record{ID: id, Location: string(pair.Key), Revision: strconv.FormatInt(pair.ModRevision, 10), Body: pair.Value}
	record.Parse()
	return record
}

// Commit implements [Backend].
func (e *Etcd) Commit(ctx context.Context, change calico.Change) error {
	s := e.session.Load()
	if s == nil {
		return errNotConnected
	}
	var (
		conditions []clientv3.Cmp
		operations []clientv3.Op
	)
	for _, record := range change.Records() {
		revision, _ := strconv.ParseInt(record.Revision, 10, 64) // A missing key is at revision 0.
		conditions = append(conditions, clientv3.Compare(clientv3.ModRevision(keyOf(record)), "=", revision))
	}
	for _, write := range change.Writes {
		if write.Value == nil {
			operations = append(operations, clientv3.OpDelete(keyOf(write.Record)))
		} else {
			operations = append(operations, clientv3.OpPut(keyOf(write.Record), string(write.Value)))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := s.Txn(ctx).If(conditions...).Then(operations...).Commit()
	switch {
	case err != nil:
		return fmt.Errorf("write to etcd: %w", err)
	case !response.Succeeded:
		return ErrConflict
	}
	return nil
}

// Check implements [Backend]. A failure ends the watch: the client would resume
// it in silence, even on an etcd that was restored or replaced meanwhile.
func (e *Etcd) Check(ctx context.Context) error {
	s := e.session.Load()
	if s == nil {
		return errNotConnected
	}
	seen := s.revision.Load()
	response, err := s.Get(ctx, markKey, clientv3.WithCountOnly())
	if err == nil && response.Header.Revision < seen {
		err = errRestored
	}
	if err != nil {
		s.end(err)
		return fmt.Errorf("read from etcd: %w", err)
	}
	return nil
}
