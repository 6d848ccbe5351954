package kube

import "testing"

func TestAdoptionAllowsOnlyTheClusterThatItNames(t *testing.T) {
	for _, tc := range []struct {
		given   Adoption
		cluster string
		want    bool
	}{
		{"0a-1b", "0a-1b", true},
		{" 0A-1B\r\n", "0a-1b", true},
		{"0a-1b", "2c-3d", false},
		{"", "0a-1b", false},
		{"", "", false},
	} {
		if got := tc.given.Allows(tc.cluster); got != tc.want {
			t.Errorf("%q allows %q: got %v", tc.given, tc.cluster, got)
		}
	}
}
