package reconcile

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/json"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/cache"
	"github.com/switchyard-k8s/switchyard/reconcile/internal/runner"
)

// State says what is known of an object's existence.
type State int

const (
	// Unknown means that the object may or may not exist: it left the watcher's
	// scope, say, or the stream is being refilled. Leave what belongs to it alone.
	Unknown = State(cache.Unknown)
	// Present means that the object exists.
	Present = State(cache.Present)
	// Absent means that the object does not exist.
	Absent = State(cache.Absent)
)

func (s State) String() string {
	switch s {
	case Present:
		return "Present"
	case Absent:
		return "Absent"
	default:
		return "Unknown"
	}
}

// Object is the latest word on one object.
type Object[T any] struct {
	Key   Key
	State State
	// UID tells the lives of a name apart. A delete and a create may arrive as
	// one change of UID. It is empty if no life is known.
	UID string
	// Value is the caller's own copy. It is the current object when Present,
	// and otherwise the last known one or nil. Its resourceVersion may lag.
	Value *T
	// Deleted says that the life with this UID has ended. Where the watcher does
	// not see every object, another may have taken the name since, so the State is
	// soon [Unknown]. Remove then only what belongs to this UID.
	Deleted bool
	// TooLarge says that the object is [Unknown] because it does not fit the
	// broker. Value then has only its name and UID.
	TooLarge bool
}

// Source reads the objects that a service reconciles.
type Source[T any] struct {
	replica  *runner.Replica
	resource event.Resource
}

// Watch declares that each change of the resource's objects is reconciled,
// under the object's own key. The resource may be [event.AllResources].
// T is what to decode their JSON into; it needs only the fields that are used.
func Watch[T any](runtime *Runtime, resource event.Resource) *Source[T] {
	runtime.service().Watched = append(runtime.service().Watched, resource)
	return &Source[T]{runtime.replica(), resource}
}

// Get returns the object of the key that is being reconciled, or of a key with
// the same namespace and name. For other objects use a [View].
// It fails permanently if the object does not decode into T, and otherwise only
// if the last known state of a deleted one cannot be fetched from the broker.
func (s *Source[T]) Get(key Key) (Object[T], error) {
	object, _, err := s.GetWithWrites(key)
	return object, err
}

// KeepWrites declares that the service asks who changed its objects.
func (s *Source[T]) KeepWrites() *Source[T] {
	s.replica.Service().KeepsWrites = true
	return s
}

// GetWithWrites is [Source.Get] that, after [Source.KeepWrites], also returns the writes since the version that the key's
// last successful reconcile read: up to 16, oldest first, and none of the status alone. After a handover some may repeat.
// They name programs. [Runtime.Identify] adds the users.
func (s *Source[T]) GetWithWrites(key Key) (Object[T], []event.Write, error) {
	raw, writes, err := s.replica.Get(key)
	if err != nil {
		return Object[T]{Key: key}, nil, err
	}
	object, err := decode[T](raw)
	return object, writes, err
}

// Filter declares which changes of an object are worth a reconcile, such as
// [GenerationChanged]. Get returns the latest version all the same. Creation,
// deletion, sweeps and replays are never filtered. It must not block.
func (s *Source[T]) Filter(matters func(before, after *T) bool) *Source[T] {
	s.replica.Service().Filters[s.resource] = func(before, after []byte) bool {
		was, wasErr := unmarshal[T](before)
		is, isErr := unmarshal[T](after)
		return wasErr != nil || isErr != nil || matters(was, is)
	}
	return s
}

// GenerationChanged is a filter that passes changes of the spec and the start of a
// deletion, and none of the status, the labels or the annotations.
func GenerationChanged[P metav1.Object](before, after P) bool {
	// Some kinds have no generation.
	return after.GetGeneration() == 0 || before.GetGeneration() != after.GetGeneration() || !before.GetDeletionTimestamp().Equal(after.GetDeletionTimestamp())
}

func decode[T any](raw cache.Object) (Object[T], error) {
	object := Object[T]{Key: raw.Key, State: State(raw.State), UID: raw.UID, Deleted: raw.Deleted, TooLarge: raw.TooLarge}
	if raw.JSON == nil {
		return object, nil
	}
	var err error
	if object.Value, err = unmarshal[T](raw.JSON); err != nil {
		return Object[T]{Key: raw.Key}, Permanent(fmt.Errorf("%s: %w", raw.Key, err))
	}
	return object, nil
}

// unmarshal decodes as Kubernetes does: case-sensitively, and keeping integers whole.
func unmarshal[T any](data []byte) (*T, error) {
	value := new(T)
	if err := json.UnmarshalCaseSensitivePreserveInts(data, value); err != nil {
		return nil, fmt.Errorf("decode into %T: %w", value, err)
	}
	return value, nil
}
