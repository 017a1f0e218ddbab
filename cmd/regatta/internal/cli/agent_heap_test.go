package cli

import "testing"

func TestALargerHeapGetsLessRoomForGarbage(t *testing.T) {
	for live, want := range map[uint64]int{0: 100, 8 << 20: 100, 20 << 20: 50, 1 << 30: 40} {
		if got := gcPercent(live); got != want {
			t.Errorf("gcPercent(%d) = %d, want %d", live, got, want)
		}
	}
}
