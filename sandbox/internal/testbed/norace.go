//go:build !race

package testbed

const programDir = "."
