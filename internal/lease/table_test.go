package lease

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// simulation runs members against one table, in a random order.
type simulation struct {
	table
	working, stopping map[string][]int
	moves             int
}

func (s *simulation) step(id string, finishes bool) {
	if finishes {
		s.stopping[id] = nil
	}
	start, stop := s.balance(id, s.working[id], s.stopping[id])
	s.moves += len(start)
	s.stopping[id] = append(s.stopping[id], stop...)
	s.working[id] = slices.DeleteFunc(append(s.working[id], start...), func(p int) bool { return slices.Contains(stop, p) })
}

func TestBalanceIsExclusiveEvenAndMovesLittle(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		partitions := 1 + random.IntN(32)
		s := simulation{table: table{Owners: make([]string, partitions)}, working: map[string][]int{}, stopping: map[string][]int{}}
		for change := range 15 {
			var least int
			if s.moves = 0; len(s.Members) < 2 || random.IntN(3) > 0 {
				s.add(entry{ID: fmt.Sprint("m", change), Accepting: true})
				least = partitions / len(s.Members)
			} else {
				gone := s.Members[random.IntN(len(s.Members))].ID
				least = len(s.working[gone])
				s.remove(gone)
			}
			for range 40 * len(s.Members) {
				s.step(s.Members[random.IntN(len(s.Members))].ID, random.IntN(2) == 0)
				for _, m := range s.Members {
					for _, p := range slices.Concat(s.working[m.ID], s.stopping[m.ID]) {
						if s.Owners[p] != m.ID {
							t.Fatalf("seed %d: %s runs partition %d of %q", seed, m.ID, p, s.Owners[p])
						}
					}
				}
			}
			var shares []int
			for _, m := range s.Members {
				shares = append(shares, len(s.working[m.ID]))
			}
			if slices.Contains(s.Owners, "") || slices.Max(shares)-slices.Min(shares) > 1 || s.moves != least {
				t.Fatalf("seed %d: shares %v of %d after %d moves, where %d suffice", seed, shares, partitions, s.moves, least)
			}
		}
	}
}
