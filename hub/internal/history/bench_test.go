package history

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

var storedFlag = flag.Int("stored", 50_000, "how many matches BenchmarkHistory stores before it measures")

const (
	benchClusters = 20
	// measuredMatches are stored for each of b.N, and lookups made.
	measuredMatches = 20_000
	lookups         = 500
)

// BenchmarkHistory fills each database through Store, and then measures it at that size.
// Run it with -benchtime 1x.
func BenchmarkHistory(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(databases)) {
		b.Run(name, func(b *testing.B) {
			cfg, stored := databases[name](b), max(*storedFlag, measuredMatches)
			cfg.MaxBytes = 1 << 40
			r := start(b, cfg)
			r.pass(time.Duration(stored) * time.Second) // so that no match ends in the hub's future
			r.play(0, stored, stored, batchRecords, false)
			b.Run("by-id", func(b *testing.B) {
				timeLookups(b, stored, func(n int) bool { return r.get(n).GetId() == idOf(n) })
				b.ReportMetric(float64(r.bytes())/float64(stored), "disk-B/match")
			})
			b.Run("by-player", func(b *testing.B) {
				timeLookups(b, stored, func(n int) bool { return r.finds(n, &hubv1.MatchFilter{Player: playerOf(n, n%10, stored)}) })
			})
			b.Run("by-request-id", func(b *testing.B) {
				timeLookups(b, stored, func(n int) bool {
					return r.finds(n, &hubv1.MatchFilter{RequestId: realistic(n, stored).GetRequestId()})
				})
			})
			b.Run("failure-groups", func(b *testing.B) {
				timeLookups(b, stored, func(int) bool {
					return len(must(r.Failures(b.Context(), &hubv1.ListFailuresRequest{PageSize: 100}, nil)).GetGroups()) > 0
				})
			})
			next := stored
			ingest := func(trimming bool) func(*testing.B) {
				return func(b *testing.B) {
					for b.Loop() {
						var trims sync.WaitGroup
						if trimming {
							trims.Go(func() { r.trimMatches(next-stored-measuredMatches, measuredMatches) })
						}
						r.play(next, next+measuredMatches, stored, 25, true)
						trims.Wait()
						next += measuredMatches
					}
					b.ReportMetric(float64(b.N*measuredMatches)/b.Elapsed().Seconds(), "matches/s")
				}
			}
			b.Run("store", ingest(false))
			b.Run("store-and-trim", ingest(true))
		})
	}
}

// play has several clusters store matches, so many to a call.
func (r *rig) play(from, to, stored, perCall int, withStarts bool) {
	var next atomic.Int64
	var clusters sync.WaitGroup
	for cluster := range min(benchClusters, 2*batchRecords/perCall) {
		clusters.Go(func() {
			for {
				first := from + int(next.Add(int64(perCall))) - perCall
				if first >= to {
					return
				}
				r.playCall(fmt.Sprint("cluster-", cluster), first, min(first+perCall, to), stored, withStarts)
			}
		})
	}
	clusters.Wait()
}

// playCall stores the ends of some matches in one call. One in fifty crashes.
func (r *rig) playCall(cluster string, from, to, stored int, withStarts bool) {
	var matches []*uplinkv1.Record
	for n := from; n < to; n++ {
		matches = append(matches, &uplinkv1.Record{Kind: &uplinkv1.Record_Match{Match: realistic(n, stored)}})
	}
	send := func() Stored { return must(r.Store(r.t.Context(), cluster, matches)) }
	if withStarts {
		send()
	}
	for i, record := range matches {
		if m := end(record.GetMatch(), from+i, hubv1.End_FINISHED); (from+i)%50 == 0 {
			withTail(m, strings.Repeat("x", 2048)).End.Cause = hubv1.End_CRASHED
		}
	}
	if got := len(send().Ended); got != len(matches) {
		r.t.Errorf("%d of %d ends were new", got, len(matches))
	}
}

// trimMatches takes the steps that retention or the cap would, until about so many of the oldest matches are gone.
func (r *rig) trimMatches(from, count int) {
	w := &writer{session: must(r.current(r.t.Context()))}
	for r.has(from + count - 1) {
		must(w.trimOldest(context.WithoutCancel(r.t.Context())))
	}
}

func (r *rig) bytes() int64 {
	w := &writer{session: must(r.current(r.t.Context()))}
	same(r.t, "the survey's error", w.survey(r.t.Context()), nil)
	return r.Status().Bytes
}

func (r *rig) finds(n int, f *hubv1.MatchFilter) bool {
	return slices.ContainsFunc(r.list(filter(f), 100), func(m *hubv1.Match) bool { return m.GetId() == idOf(n) })
}

func timeLookups(b *testing.B, stored int, finds func(n int) bool) {
	random := rand.New(rand.NewPCG(1, 2))
	var took []time.Duration
	for b.Loop() {
		for i, began := 0, time.Now(); i < lookups && time.Since(began) < 5*time.Second; i++ {
			n, began := random.IntN(stored), time.Now()
			if !finds(n) {
				b.Fatalf("match %d was not found", n)
			}
			took = append(took, time.Since(began))
		}
	}
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(took[len(took)-1].Seconds()*1000, "worst-ms")
}
