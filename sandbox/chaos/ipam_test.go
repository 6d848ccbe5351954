package chaos_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/switchyard-k8s/switchyard/sandbox/chaos/internal/check"
)

// This file plays calico-node and a CNI plugin that never gives an address back.

const (
	ipam        = "/calico/ipam/v2/"
	blocks      = ipam + "assignment/"
	anchorBlock = "10.200.0.0/24"
	podHandle   = "k8s-pod-network."
)

// block is Calico's record of a range of addresses.
type block struct {
	CIDR        string      `json:"cidr"`
	Affinity    string      `json:"affinity"`
	Allocations []*int      `json:"allocations"`
	Unallocated []int       `json:"unallocated"`
	Attributes  []attribute `json:"attributes"`
}

type attribute struct {
	Handle    string            `json:"handle_id"`
	Secondary map[string]string `json:"secondary"`
}

// allocate gives the handle an address in a host's /24, unless it has one, and returns its last byte.
func (r *rig) allocate(ctx context.Context, host, cidr string, use attribute) (ordinal int, _ error) {
	suffix := "ipv4/block/" + strings.Replace(cidr, "/", "-", 1)
	stored, err := r.calico.Get(ctx, blocks+suffix)
	if err != nil {
		return 0, err
	}
	b, revision := block{CIDR: cidr, Affinity: "host:" + host, Allocations: make([]*int, 256)}, int64(0)
	for i := range b.Allocations {
		b.Unallocated = append(b.Unallocated, i)
	}
	for _, pair := range stored.Kvs {
		if revision = pair.ModRevision; json.Unmarshal(pair.Value, &b) != nil || len(b.Unallocated) == 0 {
			return 0, fmt.Errorf("the block is damaged or full: %s", pair.Value)
		}
	}
	if i := slices.IndexFunc(b.Allocations, func(at *int) bool { return at != nil && b.Attributes[*at].Handle == use.Handle }); i >= 0 {
		return i, nil
	}
	ordinal, b.Unallocated = b.Unallocated[0], b.Unallocated[1:]
	b.Allocations[ordinal], b.Attributes = new(len(b.Attributes)), append(b.Attributes, use)
	value, _ := json.Marshal(b) // Numbers and strings always encode.
	result, err := r.calico.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(blocks+suffix), "=", revision)).Then(
		clientv3.OpPut(blocks+suffix, string(value)),
		clientv3.OpPut(ipam+"host/"+host+"/"+suffix, `{"state":"confirmed"}`),
		clientv3.OpPut(ipam+"handle/"+use.Handle, fmt.Sprintf(`{"block":{%q:1}}`, cidr)),
	).Commit()
	if err == nil && !result.Succeeded {
		err = errors.New("the block has changed")
	}
	return ordinal, err
}

func (r *rig) giveAddress(ctx context.Context, pod string, version int) error {
	ordinal, err := r.allocate(ctx, anchor, anchorBlock, attribute{fmt.Sprint(podHandle, pod, "-v", version), map[string]string{"node": anchor, "namespace": namespace, "pod": pod}})
	if err == nil {
		status := fmt.Appendf(nil, `{"status":{"phase":"Running","podIP":"10.200.0.%d","podIPs":[{"ip":"10.200.0.%[1]d"}]}}`, ordinal)
		_, err = r.client.CoreV1().Pods(namespace).Patch(ctx, pod, types.MergePatchType, status, metav1.PatchOptions{}, "status")
	}
	return err
}

func (r *rig) giveBlock(ctx context.Context, node *slot) error {
	tunnel := attribute{"vxlan-tunnel-addr-" + node.name(), map[string]string{"node": node.name(), "type": "vxlanTunnelAddress"}}
	_, err := r.allocate(ctx, node.name(), fmt.Sprintf("172.16.%d.0/24", node.number), tunnel)
	return err
}

// addressesOf returns the versions of the Pods that have an address in the records, by name.
func addressesOf(records map[string][]byte) map[string][]int {
	lives := map[string][]int{}
	var b block
	_ = json.Unmarshal(records[blocks+"ipv4/block/"+strings.Replace(anchorBlock, "/", "-", 1)], &b) // Then they lack theirs, which is found.
	for _, at := range b.Allocations {
		if at != nil {
			if pod, version, ok := strings.Cut(strings.TrimPrefix(b.Attributes[*at].Handle, podHandle), "-v"); ok {
				lives[pod] = append(lives[pod], versionOfLabel(version))
			}
		}
	}
	return lives
}

// livesPicture has a target for each life of a Pod, since leaked addresses go in any order. It keeps those of before.
func livesPicture(records map[string][]byte, before picture) picture {
	p := picture{}
	for t, versions := range before {
		if len(versions) > 0 {
			p[t] = check.Versions{}
		}
	}
	for pod, lives := range addressesOf(records) {
		for _, life := range lives {
			p[target{fmt.Sprintf("the address of life %d of %s", life, pod), calicoSync, pods, true}] = check.Versions{pod: life}
		}
	}
	return p
}

// compareIPAM wants an address for each Pod and no more, and nothing of a deleted Node.
func compareIPAM(records map[string][]byte, cluster check.Versions) (findings []check.Finding) {
	got, want := check.Versions{}, check.Versions{}
	for pod, lives := range addressesOf(records) {
		for _, life := range lives {
			got[fmt.Sprint(pod, " v", life)]++
		}
	}
	for name, version := range cluster {
		if strings.HasPrefix(name, pods.prefix) {
			want[fmt.Sprint(name, " v", version)] = 1
		}
	}
	findings = check.Compare("Calico's block", got, want)
	for number := range nodes.count {
		node := fmt.Sprint(nodes.prefix, "-", number)
		for key, value := range records {
			if cluster[node] == check.Unversioned && (strings.Contains(key+"/", node+"/") || strings.Contains(string(value), node+`"`)) {
				findings = append(findings, check.Found(check.Leftover, "Calico still has %s", key))
			}
		}
	}
	return findings
}
