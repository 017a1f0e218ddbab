package router

import (
	"strconv"
	"testing"
)

func TestAQuotaKeepsRoomForNewcomersAndIsNeverOverfull(t *testing.T) {
	q := newQuota(16)
	var releases []func()
	for hog, want := range []int{8, 4, 2, 1, 1, 0} {
		before := len(releases)
		for {
			release, ok := q.take("eu", strconv.Itoa(hog), "fleet "+strconv.Itoa(hog))
			if !ok {
				break
			}
			releases = append(releases, release)
		}
		if got := len(releases) - before; got != want {
			t.Errorf("caller %d got %d places, want %d", hog, got, want)
		}
	}
	release, ok := q.take("us", "0", "fleet 0")
	if !ok {
		t.Fatal("one pool's load closed another")
	}
	for _, release := range append(releases, release) {
		release()
	}
	if len(q.held) > 0 {
		t.Errorf("an idle quota remembers %v", q.held)
	}
}
