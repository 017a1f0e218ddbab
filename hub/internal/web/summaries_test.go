package web

import (
	"testing"
	"testing/synctest"
	"time"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func TestPagesShareTheWorkOfSummaries(t *testing.T) {
	for name, tc := range map[string]struct{ work, kept time.Duration }{
		"cheap ones are kept for a second": {work: time.Millisecond, kept: time.Second},
		"dear ones for longer":             {work: 100 * time.Millisecond, kept: 2 * time.Second},
		"but none for over four":           {work: time.Second, kept: 4 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var s summaries
				var made int32
				reports := func() []*hubv1.GlobalFleet {
					time.Sleep(tc.work)
					made++
					return []*hubv1.GlobalFleet{{Clusters: []*hubv1.ClusterShare{{Ready: made}, {Ready: made}}}}
				}
				for i, pause := range []time.Duration{0, tc.kept - 1, 1} {
					time.Sleep(pause)
					if got, want := s.get(reports)[0].GetReady(), []int32{2, 2, 4}[i]; got != want {
						t.Errorf("reading %d has %d Ready, want %d", i, got, want)
					}
				}
			})
		})
	}
}
