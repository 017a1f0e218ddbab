// Package activity keeps the last minutes of allocations, so that the web page
// can chart them with no Prometheus.
package activity

import (
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/regatta-dev/regatta/internal/alloc"
	webv1 "github.com/regatta-dev/regatta/proto/regatta/web/v1"
)

const (
	step  = 5 * time.Second
	steps = 60
	// bucketsPerDoubling puts the middle of a bucket within 5% of all that it holds.
	bucketsPerDoubling = 8
)

// Steps are counts by the number of their step, which every replica takes from its clock.
type Steps map[int64]*webv1.Tally

// Recorder counts one replica's allocations. The zero value is ready, and safe for concurrent use.
type Recorder struct {
	mu   sync.Mutex
	ring [steps]slot
}

type slot struct {
	step        int64
	byNamespace map[string]*webv1.Tally
}

// Request is one that has ended.
type Request struct {
	// Namespace is empty if the request named nothing that exists, so callers cannot make the counts grow.
	Namespace string
	Result    string
	Took      time.Duration
}

// Record counts a request.
func (r *Recorder) Record(now time.Time, request Request) {
	number := stepOf(now)
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &r.ring[number%steps]
	if s.step != number {
		*s = slot{step: number, byNamespace: map[string]*webv1.Tally{}}
	}
	counts := countsAt(s.byNamespace, request.Namespace)
	if request.Result == string(alloc.ReasonAllocated) {
		counts.Allocated[bucketOf(request.Took)]++
	} else {
		counts.Failed[request.Result]++
	}
}

// Read returns a copy of the counts of some namespaces, or with none, of all.
func (r *Recorder) Read(namespaces []string) Steps {
	r.mu.Lock()
	defer r.mu.Unlock()
	read := Steps{}
	for _, s := range r.ring {
		for namespace, counts := range s.byNamespace {
			if len(namespaces) == 0 || slices.Contains(namespaces, namespace) {
				add(countsAt(read, s.step), counts)
			}
		}
	}
	return read
}

// Add adds another replica's counts.
func (s Steps) Add(more Steps) {
	for number, counts := range more {
		add(countsAt(s, number), counts)
	}
}

func stepOf(t time.Time) int64 { return t.UnixNano() / int64(step) }

func bucketOf(took time.Duration) int32 {
	return int32(bucketsPerDoubling * math.Log2(float64(max(took.Microseconds(), 1))))
}

func newCounts() *webv1.Tally {
	return &webv1.Tally{Allocated: map[int32]int32{}, Failed: map[string]int32{}}
}

func countsAt[K comparable](all map[K]*webv1.Tally, key K) *webv1.Tally {
	if all[key] == nil {
		all[key] = newCounts()
	}
	return all[key]
}

func add(sum, more *webv1.Tally) {
	for bucket, n := range more.GetAllocated() {
		sum.Allocated[bucket] += n
	}
	for reason, n := range more.GetFailed() {
		sum.Failed[reason] += n
	}
}

// Chart returns the counts and latencies of each step up to now.
func (s Steps) Chart(now time.Time) *webv1.Activity {
	chart, minute := &webv1.Activity{Step: durationpb.New(step)}, newCounts()
	for back := int64(steps - 1); back >= 0; back-- {
		counts := s[stepOf(now)-back]
		chart.Points = append(chart.Points, periodOf(counts))
		if back < int64(time.Minute/step) {
			add(minute, counts)
		}
	}
	chart.LastMinute = periodOf(minute)
	chart.Failures = minute.GetFailed()
	return chart
}

func periodOf(counts *webv1.Tally) *webv1.Period {
	allocated := total(counts.GetAllocated())
	return &webv1.Period{
		Allocated: allocated, Failed: total(counts.GetFailed()),
		P50Ms: milliseconds(counts.GetAllocated(), 0.5*float64(allocated)),
		P99Ms: milliseconds(counts.GetAllocated(), 0.99*float64(allocated)),
	}
}

func total[K comparable](counts map[K]int32) (sum int32) {
	for _, n := range counts {
		sum += n
	}
	return sum
}

// milliseconds returns how long the request of that rank took, counted from the fastest.
func milliseconds(buckets map[int32]int32, rank float64) float32 {
	for _, bucket := range slices.Sorted(maps.Keys(buckets)) {
		rank -= float64(buckets[bucket])
		if rank <= 0 {
			return float32(math.Exp2((float64(bucket)+0.5)/bucketsPerDoubling) / 1000)
		}
	}
	return 0
}
