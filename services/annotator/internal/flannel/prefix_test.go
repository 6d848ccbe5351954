package flannel

import (
	"strings"
	"testing"
)

func TestParsePrefixFollowsFlanneld(t *testing.T) {
	for text, want := range map[string]Prefix{
		"flannel.alpha.coreos.com":  DefaultPrefix,
		"flannel.alpha.coreos.com/": DefaultPrefix,
		"example.com/net":           "example.com/net-",
		"example.com/net-":          "example.com/net-",
		"example.com/net--":         "example.com/net--",
		"example.com/pod_net2":      "example.com/pod_net2-",
		"Example.com":               "Example.com/",
	} {
		got, err := ParsePrefix(text)
		if got != want || err != nil {
			t.Errorf("ParsePrefix(%q) = %q, %v; want %q", text, got, err, want)
		}
		for _, family := range Families {
			if !IsOverwriteKey(got.OverwriteKey(family)) || IsOverwriteKey(got.PublicKey(family)) {
				t.Errorf("IsOverwriteKey mistakes the %s keys of %q", family, got)
			}
		}
	}
}

func TestParsePrefixSaysWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"":                "domain",
		"example":         "domain",
		"example/net":     "domain",
		"example.":        "domain",
		"example.COM":     "domain",
		"example.com\n":   "domain",
		"example.com/a/b": "one slash",
		"example.com//":   "one slash",
		"example.com/Net": "after the slash",
		"example.com/a.b": "after the slash",
		"example.com/-":   "after the slash",

		"my_net.example.com":                     "not a legal annotation",
		"example.com/_net":                       "not a legal annotation",
		"example.com/" + strings.Repeat("n", 42): "not a legal annotation",
	} {
		if _, err := ParsePrefix(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParsePrefix(%q) fails with %v, want %q", text, err, want)
		}
	}
}
