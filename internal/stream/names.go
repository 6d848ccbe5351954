package stream

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// NATS permissions match whole tokens, so every name that a service uses is
// either under a token of its own or one of a list that can be written out.
const (
	// MaxPartitions bounds the partition count.
	MaxPartitions = 32
	// MaxReplicas bounds the replicas of one service.
	MaxReplicas = 64
	// MaxViewers bounds the readers that the viewer's login has on one stream.
	MaxViewers = 64
)

// RecordStream holds leases, stuck keys, wake-ups and the watcher's status.
// The services share it because one that may create a stream can forge state
// by making that stream republish.
const RecordStream = "SWITCHYARD"

// ErrorStream holds the error texts of stuck keys, which may quote any object.
// Every service can read single records of the record stream, and none can read this.
const ErrorStream = "SWITCHYARD_ERRORS"

// AuthorStream holds who asked for each write. Only a watcher that receives audit events creates it.
const AuthorStream = "SWITCHYARD_AUTHORS"

// AuthorPrefix starts its subjects, each of which goes on as the object's would with one partition.
const AuthorPrefix = "switchyard.author."

// RollCall asks every process for its report, and ReportPrefix starts the subjects of the answers. No stream stores either.
const (
	RollCall     = "switchyard.rollcall"
	ReportPrefix = "switchyard.report."
)

// Viewer is the user who may only read.
const Viewer = "viewer"

// ViewerFeed names a consumer that the viewer may use.
func ViewerFeed(slot int) string { return Viewer + "_tool-" + strconv.Itoa(slot) }

// EpochPrefix starts the subjects of the writers' fences, on the event stream.
const EpochPrefix = "switchyard.epoch."

const errorPrefix = "switchyard.error."

// Group names the replicas that share leases and cursors: a service, or its dry run.
type Group string

// WatcherGroup is the group of the watcher's replicas.
const WatcherGroup Group = "watcher"

// AllGroups stands for every group in a filter.
const AllGroups Group = "*"

const dryRunSuffix = "_dry-run"

var serviceName = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$`)

// ServiceGroup returns the group of a service's replicas.
func ServiceGroup(service string, dryRun bool) (Group, error) {
	if !serviceName.MatchString(service) || Group(service) == WatcherGroup || service == Viewer {
		return "", fmt.Errorf("service name %q must be up to 40 lower-case letters, digits and inner dashes, start with a letter, and not be %q or %q", service, WatcherGroup, Viewer)
	}
	if dryRun {
		return Group(service + dryRunSuffix), nil
	}
	return Group(service), nil
}

// GroupOf returns whose record a subject holds.
func GroupOf(subject string) Group {
	if tokens := strings.Split(subject, "."); len(tokens) > 2 {
		return Group(tokens[2])
	}
	return ""
}

// IsDryRun reports whether the group is a service's dry run.
func (g Group) IsDryRun() bool { return strings.HasSuffix(string(g), dryRunSuffix) }

// InboxPrefix is where a service receives replies.
func InboxPrefix(service string) string { return "_INBOX_" + service }

// LeasePrefix starts the subjects of the group's lease records.
func (g Group) LeasePrefix() string { return "switchyard.lease." + string(g) + "." }

// WorkPrefix starts the subjects of the group's stuck keys and wake-ups.
func (g Group) WorkPrefix() string { return "switchyard.work." + string(g) + "." }

// ErrorPrefix starts the subjects of the errors of the group's stuck keys.
func (g Group) ErrorPrefix() string { return errorPrefix + string(g) + "." }

// AskPrefix starts the subjects on which the group's replicas take questions.
func (g Group) AskPrefix() string { return "switchyard.ask." + string(g) + "." }

// ReportSubject is where the group's processes answer a roll call.
func (g Group) ReportSubject() string { return ReportPrefix + string(g) }

// Cursor names the durable consumer of a partition.
func (g Group) Cursor(partition int) string { return string(g) + "-" + strconv.Itoa(partition) }

// Feed names the consumer with which a partition's owner loads and follows it.
func (g Group) Feed(partition int) string { return string(g) + "_load-" + strconv.Itoa(partition) }

// Follower names the consumers with which the replica in a slot follows each stream.
func (g Group) Follower(slot int) string { return string(g) + "_view-" + strconv.Itoa(slot) }

// Census names the consumer with which the replica in a slot lists what exists.
func (g Group) Census(slot int) string { return string(g) + "_census-" + strconv.Itoa(slot) }
