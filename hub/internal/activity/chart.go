package activity

import (
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	webv1 "github.com/regatta-dev/regatta/proto/regatta/web/v1"
)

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
