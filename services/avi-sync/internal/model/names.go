package model

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"hash/fnv"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
)

// The resources of the keys that own Avi objects.
const (
	Services   event.Resource = "services"
	Hosts      event.Resource = "hosts.avi"
	Parents    event.Resource = "parents.avi"
	SharedVIPs event.Resource = "vips.avi"
	Gateways   event.Resource = "gateways.avi"
)

// ServiceKey returns the key of a Service.
func ServiceKey(namespace, name string) event.Key {
	return event.Key{Resource: Services, Namespace: namespace, Name: name}
}

// HostKey returns the key of a host name, which may be a wildcard.
func HostKey(host string) event.Key { return event.Key{Resource: Hosts, Name: host} }

// GatewayKey returns the key of a Gateway.
func GatewayKey(gateway types.NamespacedName) event.Key {
	return event.Key{Resource: Gateways, Namespace: gateway.Namespace, Name: gateway.Name}
}

// AdoptedParent returns the key of a parent that has a VIP of AKO's. It is no namespace's home.
func AdoptedParent(vipUUID string) event.Key {
	return event.Key{Resource: Parents, Name: adoptedPrefix + digest(vipUUID)[:8]}
}

const adoptedPrefix = "ako."

func isAdopted(parent event.Key) bool {
	return parent.Resource == Parents && strings.HasPrefix(parent.Name, adoptedPrefix)
}

// MaxShards bounds the numbered parents.
const MaxShards = 64

func shardKey(shard int) event.Key { return event.Key{Resource: Parents, Name: strconv.Itoa(shard)} }

// Home returns the key of the parent that takes a namespace's new hosts.
func (c *Config) Home(namespace string) event.Key {
	switch group := c.Groups[namespace]; {
	case group != "":
		return event.Key{Resource: Parents, Name: "group." + group}
	case c.Shards == 0:
		return event.Key{Resource: Parents, Name: "namespace." + namespace}
	}
	hash := fnv.New32a()
	hash.Write([]byte(namespace))
	return shardKey(int(hash.Sum32() % uint32(c.Shards)))
}

// ChildName returns that of a new child of a host on a parent.
func (c Cluster) ChildName(host string, parent event.Key) string {
	return c.NameOf(HostKey(host)) + "." + digest(parent.Name)[:8]
}

// Fingerprint is part of the name of each of a key's objects, and of no others.
func (c Cluster) Fingerprint(key event.Key) string {
	return digest(c.Name, string(key.Resource), key.Namespace, key.Name)
}

// Names reports whether an object's name has the key's fingerprint.
func (c Cluster) Names(key event.Key, object avi.Object) bool {
	return strings.Contains(object.Metadata().Name, c.Fingerprint(key))
}

// NameOf returns the name of a key's virtual service, with which its other names begin.
func (c Cluster) NameOf(key event.Key) string {
	name := key.Name
	switch key.Resource {
	case Parents:
		name = "ingress-" + name
	case SharedVIPs:
		name = "shared-" + name
	case Gateways:
		name = "gateway-" + name
	}
	return readable(c.Name, key.Namespace, name) + "." + c.Fingerprint(key)
}

// memberName names one of a virtual service's objects. The words are for people, and the digest tells objects apart.
func memberName(virtualService string, words ...string) string {
	return virtualService + "." + readable(words...) + "." + digest(words...)
}

var lastDigest = regexp.MustCompile(`\.[a-z2-7]{16}$`)

// Label returns the words in the name of a pool that set it apart from the others of its virtual service, which is among the objects.
func Label(pool string, objects []*avi.Stored) string {
	label := pool
	for _, object := range objects {
		if rest, found := strings.CutPrefix(pool, object.Metadata().Name+"."); found && object.Kind() == avi.KindVirtualService && len(rest) < len(label) {
			label = rest
		}
	}
	return lastDigest.ReplaceAllString(label, "")
}

// maxReadable leaves room in a name for two such parts and three digests.
const maxReadable = 100

// AKO deletes stale VIPs whose names contain CLUSTER--, so no name has two dashes in a row.
var dashes = regexp.MustCompile(`[^a-zA-Z0-9_.]+`)

func readable(words ...string) string {
	text := strings.ReplaceAll(strings.Join(strings.Fields(strings.Join(words, " ")), "."), "*", "_")
	text = dashes.ReplaceAllLiteralString(text, "-")
	return text[:min(len(text), maxReadable)]
}

// digest returns 80 bits, which is too many to find a clash with another's name.
func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return strings.ToLower(base32.StdEncoding.EncodeToString(hash.Sum(nil)[:10]))
}
