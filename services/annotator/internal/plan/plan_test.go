package plan

import (
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func TestChoosesOneUsableAddressPerFamily(t *testing.T) {
	for _, test := range []struct {
		name         string
		before       values
		external     []string
		want4, want6 string
	}{
		{name: "none"},
		{name: "IPv4 only", external: []string{first4}, want4: first4},
		{name: "IPv6 only", external: []string{first6}, want6: first6},
		{name: "lowest by number", external: []string{"203.0.113.10", second6, second4, first6}, want4: second4, want6: first6},
		{name: "private", external: []string{"192.168.0.1", local6}, want4: "192.168.0.1", want6: local6},
		{name: "IPv4-mapped", external: []string{"::ffff:" + first4}, want4: first4},
		{name: "not canonical", external: []string{"2001:0DB8:0::0001"}, want6: first6},
		{name: "zoned", external: []string{first6 + "%eth0", "::ffff:" + first4 + "%eth0"}},
		{name: "link-local", external: []string{"169.254.1.1", "fe80::1", "::ffff:169.254.1.1"}},
		{name: "no host's", external: []string{"0.0.0.0", "::", "127.0.0.1", "::1", "224.0.0.1", "ff02::1", "255.255.255.255"}},
		{name: "unparsable", external: []string{"", "example.com", first4 + "/32", first4 + ":80", " " + first4, "203.0.113.01"}},
		{name: "usable among unusable", external: []string{"0.0.0.0", "?", second4}, want4: second4},

		{name: "ours stays", before: ours(values{overwrite4: second4}), external: []string{first4, second4}, want4: second4},
		{name: "ours comes back", before: with(ours(values{overwrite4: second4}), values{overwrite4: first4}), external: []string{first4, second4}, want4: second4},
		{name: "a predecessor's stays", before: values{overwrite4: second4}, external: []string{first4, second4}, want4: second4},
		{name: "a predecessor's is respelt", before: values{overwrite6: "2001:DB8::2"}, external: []string{first6, second6}, want6: second6},
		{name: "the advertised one needs no restart", before: values{public4: second4}, external: []string{first4, second4}, want4: second4},
	} {
		t.Run(test.name, func(t *testing.T) {
			node := newNode(test.before, test.external...)
			converge(t, defaults, node)
			if got4, got6 := node.Annotations[overwrite4], node.Annotations[overwrite6]; got4 != test.want4 || got6 != test.want6 {
				t.Errorf("chose %q and %q, want %q and %q", got4, got6, test.want4, test.want6)
			}
		})
	}
}

func TestInternalIP(t *testing.T) {
	policy, node := defaults, newNode(nil, first4, first6)
	policy.AddressType = corev1.NodeInternalIP
	converge(t, policy, node)
	wantAnnotations(t, node, ours(values{overwrite4: local4}))
}

func TestOwnership(t *testing.T) {
	const elsewhere = "example.com/net-public-ip-overwrite"
	first, second := values{overwrite4: first4}, values{overwrite4: second4}
	for _, test := range []struct {
		name         string
		before, want values
		external     []string
	}{
		{name: "a hand-set value is overwritten", before: second, external: []string{first4}, want: ours(first)},
		{name: "an empty value is overwritten", before: values{overwrite4: ""}, external: []string{first4}, want: ours(first)},
		{name: "an equal hand-set value is not claimed", before: first, external: []string{first4}, want: first},
		{name: "a hand-set value outlives the address", before: first, want: first},
		{name: "ours follows the address", before: ours(first), external: []string{second4}, want: ours(second)},
		{name: "ours goes with the address", before: ours(first)},
		{name: "ours is put back", before: values{MarkKey: markText(first)}, external: []string{first4}, want: ours(first)},
		{name: "an edited value is given up", before: with(ours(first), second), want: second},
		{
			name:   "one family goes and the other stays",
			before: ours(values{overwrite4: first4, overwrite6: first6}), external: []string{first4}, want: ours(first),
		},
		{
			name:   "only the written family is claimed",
			before: first, external: []string{first4, first6}, want: with(first, ours(values{overwrite6: first6})),
		},
		{
			name:   "a new prefix takes over the choice",
			before: ours(values{elsewhere: second4}), external: []string{first4, second4}, want: ours(second),
		},
		{
			name:   "an edited value under an old prefix stays",
			before: with(ours(values{elsewhere: first4}), values{elsewhere: local4}), external: []string{first4},
			want: with(ours(first), values{elsewhere: local4}),
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			node := newNode(test.before, test.external...)
			change := converge(t, defaults, node)
			wantAnnotations(t, node, test.want)
			if change.Empty() != maps.Equal(test.before, test.want) {
				t.Errorf("change = %+v", change)
			}
		})
	}
}

func TestLeavesUnmanagedNodesAlone(t *testing.T) {
	policy := defaults
	policy.Selector = labels.SelectorFromSet(values{"pool": "edge"})
	edge := values{"pool": "edge"}
	for _, test := range []struct {
		name                string
		labels, annotations values
		managed             bool
	}{
		{name: "selected", labels: edge, managed: true},
		{name: "not selected"},
		{name: "opt-out label", labels: with(edge, values{OptOutKey: "true"})},
		{name: "opt-out annotation", labels: edge, annotations: values{OptOutKey: "true"}},
		{name: "empty opt-out", labels: with(edge, values{OptOutKey: ""})},
		{name: "misspelt opt-out", labels: edge, annotations: values{OptOutKey: "yes"}},
		{name: "false opt-out", labels: edge, annotations: values{OptOutKey: "False"}, managed: true},
		{name: "either opt-out wins", labels: with(edge, values{OptOutKey: "true"}), annotations: values{OptOutKey: "false"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			node := newNode(with(ours(values{overwrite4: first4}), test.annotations))
			node.Labels, node.Annotations[public4] = test.labels, local4
			if pending := len(policy.PendingRestart(node, cluster)) > 0; pending != test.managed {
				t.Errorf("restart pending = %v", pending)
			}
			if change := converge(t, policy, node); change.Empty() == test.managed {
				t.Errorf("change = %+v", change)
			}
		})
	}
}

func TestMarkFormatIsStable(t *testing.T) {
	node := newNode(with(ours(values{overwrite4: first4}), values{public4: first4}), second4)
	converge(t, defaults, node)
	const want = `{"version":1,"cluster":"cluster-1",` +
		`"wrote":{"flannel.alpha.coreos.com/public-ip-overwrite":"203.0.113.2"},` +
		`"retired":{"flannel.alpha.coreos.com/public-ip-overwrite":"203.0.113.1"},"reported":"307c140c7f9411f5"}`
	if got := node.Annotations[MarkKey]; got != want {
		t.Errorf("mark:\n got %s\nwant %s", got, want)
	}
}

func TestDamagedMarkClaimsNothing(t *testing.T) {
	good := markText(values{overwrite4: first4})
	for _, text := range []string{
		"", "null", "{}", "[]", good[:len(good)-1],
		strings.Replace(good, `"version":1`, `"version":0`, 1),
		strings.Replace(good, `"version":1`, `"version":"1"`, 1),
		strings.Replace(good, cluster, "", 1),
		markText(values{overwrite4: "text"}),
		markText(values{overwrite4: first4, "example.com/other": first4}),
	} {
		others := values{overwrite4: first4, "example.com/other": first4}
		node := newNode(with(others, values{MarkKey: text}), first6)
		if !converge(t, defaults, node).DamagedMark {
			t.Errorf("%q is not reported as damaged", text)
		}
		wantAnnotations(t, node, with(others, ours(values{overwrite6: first6})))
	}
}

func TestAlienMarkStopsAllWrites(t *testing.T) {
	for text, want := range map[string]string{
		`{"version":2,"cluster":{},"wrote":[]}`: "version 2",
		`{"version":1,"cluster":"cluster-2"}`:   "cluster-2",
	} {
		change, err := defaults.Plan(newNode(values{MarkKey: text}, first4), cluster)
		if !change.Empty() || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s: Plan = %+v, %v; want an error about %s", text, change, err, want)
		}
	}
}
