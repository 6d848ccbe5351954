// Package reconcile is for writing a Switchyard service: a program whose
// replicas share the work of keeping some target in step with a cluster.
//
// Describe the program as a [Service] and pass it to [Main]. Its Setup declares
// what it reads, with [Watch] and [NewView], and returns a [Reconciler]. The
// library supplies flags, logs, metrics, probes, partition leases and retries.
// [Synced], [Ignored] and [Partial] tell the person on call what came of a key.
// An operator also has [Owns], [NewClient] and [Runtime.Recorder].
// Package reconciletest runs the same Service in a test, with no cluster.
//
// # What a reconciler can rely on
//
//   - It is called at least once after the latest change of each watched
//     object, whatever was killed and whenever. States between may be skipped.
//   - No two calls for one key overlap, across all replicas, provided that it
//     returns promptly when its context ends. A process that was frozen can
//     still wake in the middle of a call, so make writes conditional where the
//     target allows.
//   - What it reads never goes back to an older state.
//   - It is also called when nothing changed, above all when a replica gains a
//     partition, and should then write nothing.
//
// # Deleting
//
// Remove things only for an object that is [Absent], or that belong to an
// earlier UID. [Unknown] is not absent. What a replica loads from the stream it
// shows only once the watcher has confirmed that nothing is missing. The stream always lags the cluster a
// little, so read the API server before a step that cannot be undone.
package reconcile
