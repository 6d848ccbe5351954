package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/switchyard-k8s/switchyard/internal/testing/overlay"
)

// deterministic takes all chance out of a Go program that runs on one thread with no
// garbage collector. The tag faketime adds the virtual clock, which jumps when all
// goroutines wait. testing/synctest has only such a clock, and stops it for a held mutex.
var deterministic = []overlay.Edit{
	// No goroutine is preempted, and a coin decides whether one that wakes runs next or last.
	{File: "runtime/proc.go", Old: `const haveSysmon = GOARCH != "wasm"`, New: "const haveSysmon = false"},
	{File: "runtime/proc.go", Old: "if !haveSysmon && next {", New: "if next && randn(2) == 0 {"},
	// Maps, select and math/rand draw from one fixed sequence, whichever thread they are on.
	{File: "runtime/rand.go", Old: "func rand() uint64 {", New: `func rand() uint64 { drawn++; return mix64(drawn) }
		var drawn uint64
		func mix64(x uint64) uint64 { x *= 0x9e3779b97f4a7c15; x = (x ^ x>>32) * 0xd6e8feb86659fd93; return x ^ x>>32 }
		func _() uint64 {`},
	{File: "runtime/rand.go", Old: "mp.cheaprand = rand()", New: "mp.cheaprand = bootstrapRand()"},
	{File: "runtime/select.go", Old: "cheaprandn(", New: "randn("},
	{File: "crypto/internal/sysrand/rand.go", Old: "func Read(b []byte) {", New: `var state uint64
		func Read(b []byte) { for i := range b { state = state*6364136223846793005 + 1; b[i] = byte(state >> 56) } }
		func _(b []byte) {`},
	// Hashes have a fixed key. A pointer hashes as its rank among those seen, since addresses differ between runs.
	{File: "runtime/alg.go", Old: "func alginit() {", New: `func alginit() { for i := range hashkey { hashkey[i] = uintptr(mix64(uint64(i) + 1)) } }
		func _() {`},
	{File: "runtime/hash64.go", Old: "func memhash64Fallback(p unsafe.Pointer, seed uintptr) uintptr {\n\ta := r8(p)", New: `var ranks [1 << 20]struct{ address, rank uintptr }
		var ranked uintptr
		func memhash64Fallback(p unsafe.Pointer, seed uintptr) uintptr {
			a := r8(p)
			if spanOfHeap(a) != nil {
				i := uintptr(mix64(uint64(a)))
				for ; ranks[i%(1<<20)].address != a && ranks[i%(1<<20)].address != 0; i++ {}
				if entry := &ranks[i%(1<<20)]; entry.address == 0 {
					if ranked++; ranked == 1<<19 { throw("too many pointers as keys") }
					entry.address, entry.rank = a, ranked
				}
				a = ranks[i%(1<<20)].rank
			}`},
	// The output is not for the Go playground.
	{File: "runtime/time_fake.go", Old: "if !(fd == 1 || fd == 2) {", New: "if true {"},
}

// build returns the program, with the mutations of files in this module.
func build(t *testing.T, mutations ...overlay.Edit) string {
	t.Helper()
	goroot, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	root := moduleRoot(t)
	edits := overlay.New(t).Apply(filepath.Join(strings.TrimSpace(string(goroot)), "src"), deterministic...).Apply(root, mutations...)
	return edits.Build(filepath.Join(root, "reconcile/internal/simulation"), "faketime")
}

func moduleRoot(t *testing.T) string {
	root, err := filepath.Abs("../../..")
	if err != nil {
		t.Fatal(err)
	}
	return root
}
