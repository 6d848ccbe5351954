package guest

import (
	"strings"
	"testing"
)

var v1beta3UserData = `#cloud-config
write_files:
- path: /run/join.yaml
  permissions: "0600"
  content: |
    apiVersion: kubeadm.k8s.io/v1beta3
    kind: JoinConfiguration
    discovery:
      bootstrapToken:
        apiServerEndpoint: 127.0.0.1:6443
        token: abcdef.0123456789abcdef
        caCertHashes: [sha256:` + strings.Repeat("0", 64) + `]
    nodeRegistration:
      name: worker
      kubeletExtraArgs: {provider-id: id, node-labels: node.kubernetes.io/pool=a}
runcmd:
- [kubeadm, join, --config, /run/join.yaml]
`

func TestUserDataIsReadStrictly(t *testing.T) {
	if settings, err := parseUserData([]byte(v1beta3UserData)); err != nil || settings.providerID != "id" {
		t.Fatalf("provider ID = %q, error = %v", settings.providerID, err)
	}
	for _, edit := range []struct{ from, to, complaint string }{
		{"#cloud-config", "#!/bin/sh", "first line"},
		{`"0600"`, "0644", "string"},
		{"[kubeadm, join, --config, /run/join.yaml]", "kubeadm join", "slice"},
		{"--config, /run", "--config, /etc", "does not hold"},
		{"v1beta3", "v1beta4", "slice"},
		{"apiServerEndpoint", "apiserverEndpoint", "unknown field"},
		{"127.0.0.1", "192.0.2.1", "not a loopback"},
		{"abcdef.", "ABCDEF.", "form of a bootstrap token"},
		{"caCertHashes", "# caCertHashes", "one or more pins"},
		{"node.kubernetes.io", "node-role.kubernetes.io", "may not set"},
	} {
		_, err := parseUserData([]byte(strings.Replace(v1beta3UserData, edit.from, edit.to, 1)))
		if err == nil || !strings.Contains(err.Error(), edit.complaint) || strings.Contains(err.Error(), "0123456789abcdef") {
			t.Errorf("with %s, error = %v, want %q and no token", edit.to, err, edit.complaint)
		}
	}
}
