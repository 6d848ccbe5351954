package plan

import (
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/switchyard-k8s/switchyard/services/annotator/internal/flannel"
)

// Change is one atomic edit of a Node's annotations, its mark included.
type Change struct {
	Set    map[string]string
	Remove []string
	// Inputs must be as they were when the change is made.
	Inputs Inputs
	// Announce, unless empty, is a restart to report once the change is made.
	Announce Restart
	// Everywhere says that the restart will not reach the Node's peers, whose flanneld must restart too.
	Everywhere bool
	// Declined says to report that an address is held back, since the backend is host-gw.
	Declined bool
	// DamagedMark says that the change discards a mark that could not be read.
	DamagedMark bool
}

// Empty reports whether the Node is to be left as it is.
func (c Change) Empty() bool { return len(c.Set) == 0 && len(c.Remove) == 0 }

// Event returns what to tell the operator once the change is made, or no reason.
func (c Change) Event() (reason, message string) {
	switch {
	case c.Declined:
		return "OverwriteWithheld", "flannel's backend is host-gw, so peers would lose their route to this Node if it advertised an address off their link. If its ExternalIP is on that link, pass --annotate-host-gw. If it is not, and flanneld advertises it already, restart flanneld"
	case c.Everywhere:
		return reasonRestart, c.Announce.String() + ". Then restart the whole DaemonSet: with dual stack, peers ignore a change of one family"
	case len(c.Announce) > 0:
		return reasonRestart, c.Announce.String()
	}
	return "", ""
}

// Plan returns the change that makes a Node of the given cluster right. It fails
// only for a mark from another cluster or a newer annotator.
func (p Policy) Plan(node *corev1.Node, cluster string) (Change, error) {
	if !p.manages(node) {
		return Change{}, nil
	}
	old, err := readMark(node.Annotations, cluster)
	damaged := errors.Is(err, errDamagedMark)
	if err != nil && !damaged {
		return Change{}, err
	}

	annotations, wrote, declined := p.overwrite(node, old)
	next := mark{Version: markVersion, Cluster: cluster, Wrote: wrote, Retired: p.retired(annotations, old)}
	next.Blind = p.isBlind(node, old, next)
	restart := p.restart(node, annotations, next)
	if next.Reported = restart.fingerprint(node.UID); len(restart) == 0 && declined {
		next.Reported = flannel.HostGW
	}
	unreported := next.Reported != "" && next.Reported != old.Reported

	// Notes of a restart that has since happened are harmless, and wait for the next change.
	if !damaged && !unreported && maps.Equal(annotations, node.Annotations) && maps.Equal(wrote, old.Wrote) {
		return Change{}, nil
	}
	if err := next.writeTo(annotations); err != nil {
		return Change{}, err
	}
	change := Change{Inputs: p.inputs(old), DamagedMark: damaged}
	change.Set, change.Remove = difference(node.Annotations, annotations)
	if unreported {
		// With dual stack, peers drop an update unless both families changed in it.
		dualStack := p.Prefix.Advertised(annotations, flannel.IPv4) != "" && p.Prefix.Advertised(annotations, flannel.IPv6) != ""
		change.Announce, change.Everywhere, change.Declined = restart, dualStack && len(restart) == 1, len(restart) == 0
	}
	return change, nil
}

// overwrite returns the Node's annotations with the overwrites put right, and
// those of them that are ours. It reports whether it held one back.
func (p Policy) overwrite(node *corev1.Node, old mark) (annotations, wrote map[string]string, declined bool) {
	annotations, wrote = map[string]string{}, map[string]string{}
	for key, value := range node.Annotations {
		if written, ours := old.Wrote[key]; !ours || value != written {
			annotations[key] = value
		}
	}
	for _, family := range flannel.Families {
		key := p.Prefix.OverwriteKey(family)
		incumbents := append(old.written(key), node.Annotations[key], p.Prefix.Advertised(node.Annotations, family))
		address := choose(candidates(node, p.AddressType, family), incumbents...)
		switch {
		case address == "", address == annotations[key]: // A right value that someone else set stays theirs.
		case p.wouldCutOff(node, family, address, old):
			declined = true
		default:
			annotations[key], wrote[key] = address, address
		}
	}
	return annotations, wrote, declined
}

// retired returns the values of ours that flanneld advertises and that the
// annotations no longer hold.
func (p Policy) retired(annotations map[string]string, old mark) map[string]string {
	retired := map[string]string{}
	for _, family := range flannel.Families {
		key, advertised := p.Prefix.OverwriteKey(family), p.Prefix.Advertised(annotations, family)
		if old.supplied(key, advertised) && annotations[key] != advertised {
			retired[key] = advertised
		}
	}
	return retired
}

func difference(before, after map[string]string) (set map[string]string, remove []string) {
	set = maps.Clone(after)
	for key, was := range before {
		switch value, kept := after[key]; {
		case !kept:
			remove = append(remove, key)
		case value == was:
			delete(set, key)
		}
	}
	slices.Sort(remove)
	return set, remove
}
