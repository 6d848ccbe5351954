package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// edit changes one place of a file for one build, through go build -overlay.
type edit struct{ file, old, new string }

// deterministic takes all chance out of a Go program that runs on one thread with no
// garbage collector. The tag faketime adds the virtual clock, which jumps when all
// goroutines wait. testing/synctest has only such a clock, and stops it for a held mutex.
var deterministic = []edit{
	// No goroutine is preempted, and a coin decides whether one that wakes runs next or last.
	{"runtime/proc.go", `const haveSysmon = GOARCH != "wasm"`, "const haveSysmon = false"},
	{"runtime/proc.go", "if !haveSysmon && next {", "if next && randn(2) == 0 {"},
	// Maps, select and math/rand draw from one fixed sequence, whichever thread they are on.
	{"runtime/rand.go", "func rand() uint64 {", `func rand() uint64 { drawn++; return mix64(drawn) }
		var drawn uint64
		func mix64(x uint64) uint64 { x *= 0x9e3779b97f4a7c15; x = (x ^ x>>32) * 0xd6e8feb86659fd93; return x ^ x>>32 }
		func _() uint64 {`},
	{"runtime/rand.go", "mp.cheaprand = rand()", "mp.cheaprand = bootstrapRand()"},
	{"runtime/select.go", "cheaprandn(", "randn("},
	{"crypto/internal/sysrand/rand.go", "func Read(b []byte) {", `var state uint64
		func Read(b []byte) { for i := range b { state = state*6364136223846793005 + 1; b[i] = byte(state >> 56) } }
		func _(b []byte) {`},
	// Hashes have a fixed key. A pointer hashes as its rank among those seen, since addresses differ between runs.
	{"runtime/alg.go", "func alginit() {", `func alginit() { for i := range hashkey { hashkey[i] = uintptr(mix64(uint64(i) + 1)) } }
		func _() {`},
	{"runtime/hash64.go", "func memhash64Fallback(p unsafe.Pointer, seed uintptr) uintptr {\n\ta := r8(p)", `var ranks [1 << 20]struct{ address, rank uintptr }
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
	{"runtime/time_fake.go", "if !(fd == 1 || fd == 2) {", "if true {"},
}

// build returns the program, with the mutations of files in this module. Neither the checkout nor Go is touched.
func build(t *testing.T, mutations ...edit) string {
	t.Helper()
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	check(t, err)
	dir, replace := t.TempDir(), map[string]string{}
	apply := func(root string, e edit) {
		original := filepath.Join(root, e.file)
		text := e.applyTo(t, original)
		if edited := replace[original]; edited != "" {
			text = e.applyTo(t, edited)
		} else {
			replace[original] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
		}
		check(t, os.WriteFile(replace[original], []byte(text), 0o600))
	}
	for _, e := range deterministic {
		apply(filepath.Join(strings.TrimSpace(string(goroot)), "src"), e)
	}
	for _, e := range mutations {
		apply(moduleRoot(t), e)
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
	program := filepath.Join(dir, "simulation")
	command := exec.Command("go", "build", "-tags", "faketime", "-ldflags", "-s -w", "-overlay", filepath.Join(dir, "overlay.json"), "-o", program, ".")
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("build the simulation: %v\n%s", err, out)
	}
	return program
}

func (e edit) applyTo(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	check(t, err)
	if count := strings.Count(string(text), e.old); count != 1 {
		t.Fatalf("%s has %q %d times, want once: mend that edit", e.file, e.old, count)
	}
	return strings.Replace(string(text), e.old, e.new, 1)
}

func moduleRoot(t *testing.T) string {
	root, err := filepath.Abs("../../..")
	check(t, err)
	return root
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
