package placement

import (
	"crypto/rand"
	"fmt"
	"testing"
	"time"
)

// BenchmarkSettledFleet is what a round spends on each GlobalFleet that needs no change.
func BenchmarkSettledFleet(b *testing.B) {
	names := make([]string, 500)
	for i := range names {
		names[i] = fmt.Sprintf("region%d-host%d", i%20, i)
	}
	s := newScript(b, names...)
	s.apply("game:1", "capacity: {buffer: 1000, maxReplicas: 1000000}")
	s.wait(20 * time.Second)
	w := s.world()
	b.ReportAllocs()
	for b.Loop() {
		if !Decide(w, arena, rand.Text).Equal(w.Policies.Placements[arena]) {
			b.Fatal("the placement has not converged")
		}
	}
}
