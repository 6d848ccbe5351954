//go:build race

package testbed

// programDir makes tests that run under the race detector use programs that do.
const programDir = "race"
