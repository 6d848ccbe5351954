package avisim_test

import (
	"fmt"
	"testing"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/avisim"
)

// BenchmarkWrite should cost the same at every size.
func BenchmarkWrite(b *testing.B) {
	for _, hosts := range []int{10, 2000} {
		b.Run(fmt.Sprint(4*hosts, " objects"), func(b *testing.B) {
			c, err := avisim.Start(avisim.Options{Dir: b.TempDir()})
			must(b, err)
			defer c.Stop()
			must(b, c.Create("admin", "vsvip", vsvip("vip")))
			must(b, c.Create("admin", "virtualservice", named("parent", asParent, onVIP, port80)))
			add := func(name string) {
				must(b, c.Create("admin", "vsvip", vsvip(name)))
				must(b, c.Create("admin", "pool", named(name)))
				must(b, c.Create("admin", "httppolicyset", named(name, httpRules(httpRule(0, "", toPool(name))))))
				must(b, c.Create("admin", "virtualservice", child(name, "parent", name, list("http_policies", httpPolicy(0, name)))))
			}
			for i := range hosts {
				add(fmt.Sprint("host-", i))
			}
			for b.Loop() {
				add("extra")
				for _, kind := range []string{"virtualservice", "httppolicyset", "pool", "vsvip"} {
					must(b, c.Delete(kind, "extra"))
				}
			}
		})
	}
}
