package plan

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/switchyard-k8s/switchyard/services/annotator/internal/flannel"
)

// wantRestart converges the Node and expects a new pending restart, or none.
func wantRestart(t *testing.T, node *corev1.Node, want ...Mismatch) {
	t.Helper()
	if got := converge(t, defaults, node).Announce; !slices.Equal(got, want) {
		t.Errorf("announced %#v, want %#v", got, want)
	}
	if got := defaults.PendingRestart(node, cluster); !slices.Equal(got, want) {
		t.Errorf("pending %#v, want %#v", got, want)
	}
	if again := converge(t, defaults, node); !again.Empty() || len(again.Announce) > 0 {
		t.Errorf("a second plan gives %+v", again)
	}
}

func TestRestartIsPendingOnlyWhereItWouldHelp(t *testing.T) {
	ipv4, ipv6 := Mismatch{flannel.IPv4, local4, first4}, Mismatch{flannel.IPv6, local6, first6}
	for name, test := range map[string]struct {
		published values
		want      Restart
	}{
		"not started":        {},
		"up to date":         {published: values{backend: "vxlan", public4: first4, public6: first6}},
		"another spelling":   {published: values{backend: "vxlan", public6: "2001:DB8:0::1"}},
		"both families":      {values{backend: "vxlan", public4: local4, public6: local6}, Restart{ipv4, ipv6}},
		"IPv6 off":           {values{backend: "vxlan", public4: local4}, Restart{ipv4}},
		"IPv4 off":           {values{backend: "vxlan", public4: "0.0.0.0", public6: local6}, Restart{ipv6}},
		"wireguard":          {values{backend: "wireguard", public6: local6}, Restart{ipv6}},
		"extension":          {values{backend: "extension", public6: local6}, Restart{ipv6}},
		"ipip takes no IPv6": {values{backend: "ipip", public4: local4, public6: local6}, Restart{ipv4}},
	} {
		t.Run(name, func(t *testing.T) { wantRestart(t, newNode(test.published, first4, first6), test.want...) })
	}
}

func TestRemovedOverwriteNeedsARestart(t *testing.T) {
	running := func() *corev1.Node {
		node := newNode(ours(values{overwrite4: first4}), first4)
		startFlanneld(node)
		return node
	}
	t.Run("until flanneld restarts", func(t *testing.T) {
		node := running()
		setExternal(node)
		wantRestart(t, node, Mismatch{flannel.IPv4, first4, ""})
		startFlanneld(node)
		wantRestart(t, node)
	})
	t.Run("even by way of another value", func(t *testing.T) {
		node := running()
		setExternal(node, second4)
		wantRestart(t, node, Mismatch{flannel.IPv4, first4, second4})
		setExternal(node)
		wantRestart(t, node, Mismatch{flannel.IPv4, first4, ""})
	})
	t.Run("unless the address returns", func(t *testing.T) {
		node := running()
		setExternal(node)
		converge(t, defaults, node)
		setExternal(node, first4)
		wantRestart(t, node)
	})
	t.Run("unless the Node keeps the address", func(t *testing.T) {
		node := running()
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: first4}}
		wantRestart(t, node)
	})
	t.Run("unless flanneld never read it", func(t *testing.T) {
		wantRestart(t, newNode(with(ours(values{overwrite4: first4}), values{public4: "192.168.0.1"})))
	})
}

func TestRestoringAnEditedValueAnnouncesNothingTwice(t *testing.T) {
	node := newNode(values{public4: local4}, first4)
	converge(t, defaults, node)
	node.Annotations[overwrite4] = second4
	if change := converge(t, defaults, node); change.Empty() || len(change.Announce) > 0 {
		t.Errorf("change = %+v", change)
	}
}

func TestRestartMessageIsShortAndNamesTheValues(t *testing.T) {
	got := Restart{{flannel.IPv4, local4, strings.Repeat("x", 5000)}, {flannel.IPv6, first6, ""}}.String()
	want := `Restart flanneld on this Node: it advertises "10.0.0.1" and the IPv4 overwrite is "` + strings.Repeat("x", 64) +
		`"; it advertises "2001:db8::1" and the IPv6 overwrite was removed`
	if got != want {
		t.Errorf("message:\n got %s\nwant %s", got, want)
	}
}

func TestOneFamilysChangeInADualStackAsksForEveryRestart(t *testing.T) {
	for want, external := range map[bool][]string{true: {first4}, false: {first4, first6}} {
		node := newNode(nil, external...)
		startFlanneld(node)
		if _, message := converge(t, defaults, node).Event(); strings.Contains(message, "whole DaemonSet") != want {
			t.Errorf("with %v the message is %q", external, message)
		}
	}
}

func TestOverwriteFromBeforeFlannelIsTakenBackOnHostGW(t *testing.T) {
	for name, want := range map[string]string{"host-gw": "", "vxlan": first4} {
		node, first := newNode(values{}, first4), defaults
		first.PeerBackend = ""
		converge(t, first, node)
		node.Annotations[backend], node.Annotations[public4] = name, first4
		reason, _ := converge(t, defaults, node).Event()
		if node.Annotations[overwrite4] != want || (reason == "OverwriteWithheld") != (want == "") {
			t.Errorf("on %s the reason is %q, and the annotations %v", name, reason, node.Annotations)
		}
	}
}

func TestNodeOnHostGWKeepsTheAddressThatWorks(t *testing.T) {
	running, asked := values{backend: "host-gw", public4: local4}, defaults
	asked.OnHostGW = true
	// The second was annotated just after its flanneld had read the Node.
	for _, annotations := range []values{running, with(running, ours(values{overwrite4: first4}))} {
		node := newNode(annotations, first4)
		if reason, _ := converge(t, defaults, node).Event(); reason != "OverwriteWithheld" || node.Annotations[overwrite4] != "" {
			t.Errorf("the reason is %q, and the annotations %v", reason, node.Annotations)
		}
		wantRestart(t, node)
		if converge(t, asked, node); node.Annotations[overwrite4] != first4 {
			t.Errorf("when asked, it leaves %v", node.Annotations)
		}
	}
	wantRestart(t, newNode(with(values{backend: "host-gw", public4: first4}, ours(values{overwrite4: first4})), first4))
}
