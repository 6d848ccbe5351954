package avisim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// version is an API version such as 30.2.1.
type version [3]int

func parseVersion(text string) (version, error) {
	var v version
	parts := strings.Split(text, ".")
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 10, 16)
		if err != nil || len(parts) != len(v) {
			return v, fmt.Errorf("%q is not a version like 30.2.1", text)
		}
		v[i] = int(n)
	}
	return v, nil
}

func (v version) after(other version) bool { return slices.Compare(v[:], other[:]) > 0 }

func (v version) String() string { return fmt.Sprintf("%d.%d.%d", v[0], v[1], v[2]) }
