package plan

import (
	"maps"
	"slices"
	"testing"

	"github.com/switchyard-k8s/switchyard/services/annotator/internal/flannel"
)

// Each test here replays trouble that flannel's users have reported.

// https://github.com/flannel-io/flannel/issues/712
func TestPublicAddressSurvivesARestartOfFlanneld(t *testing.T) {
	node := newNode(nil, first4)
	startFlanneld(node)
	converge(t, defaults, node)
	if got := node.Annotations[public4]; got != local4 {
		t.Errorf("wrote %s to public-ip, which is flanneld's", got)
	}
	startFlanneld(node)
	if got := node.Annotations[public4]; got != first4 {
		t.Errorf("flanneld advertises %s after its restart, want %s", got, first4)
	}
}

// https://github.com/k3s-io/k3s/issues/6177
func TestOverwriteThatFlanneldMissedIsReported(t *testing.T) {
	node := newNode(nil, first4)
	wantRestart(t, node)
	if got := node.Annotations[overwrite4]; got != first4 {
		t.Errorf("the overwrite is %q before flanneld starts, want %s", got, first4)
	}
	node.Annotations[public4] = local4 // flanneld had read the Node just before the patch.
	wantRestart(t, node, Mismatch{flannel.IPv4, local4, first4})

	startFlanneld(node)
	if change := converge(t, defaults, node); !change.Empty() {
		t.Errorf("the restart caused %+v", change)
	}
	wantRestart(t, node)
}

// https://github.com/flannel-io/flannel/issues/1978
func TestNATAddressNeverChoosesTheInterface(t *testing.T) {
	change := converge(t, defaults, newNode(nil, first4, first6))
	if got, want := slices.Sorted(maps.Keys(change.Set)), []string{overwrite4, overwrite6, MarkKey}; !slices.Equal(got, want) {
		t.Errorf("wrote %v, want only %v", got, want)
	}
}

// https://github.com/flannel-io/flannel/issues/1813
func TestDualStackWithSeveralAddressesKeepsFamiliesApart(t *testing.T) {
	chosen := values{overwrite6: second6, "flannel.alpha.coreos.com/node-public-ipv6": second6}
	node := newNode(chosen, first6, second6, first4)
	converge(t, defaults, node)
	wantAnnotations(t, node, with(chosen, ours(values{overwrite4: first4})))

	setExternal(node, first6, second6)
	converge(t, defaults, node)
	wantAnnotations(t, node, chosen)
}
