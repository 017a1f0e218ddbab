package metrics

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

// Histogram counts observations. It takes no lock, and is safe for concurrent use.
type Histogram struct {
	bounds []float64
	counts []atomic.Uint64 // one for each bound, and one for all above
	sum    atomic.Uint64   // the bits of a float64
}

// NewHistogram returns a histogram with the given upper bounds, which are inclusive
// and ascend. With none, it only counts and sums.
func NewHistogram(bounds []float64) *Histogram {
	return &Histogram{bounds: bounds, counts: make([]atomic.Uint64, len(bounds)+1)}
}

// Observe counts one value.
func (h *Histogram) Observe(value float64) {
	bucket, _ := slices.BinarySearch(h.bounds, value)
	h.counts[bucket].Add(1)
	for {
		old := h.sum.Load()
		if h.sum.CompareAndSwap(old, math.Float64bits(math.Float64frombits(old)+value)) {
			return
		}
	}
}

// Count returns the number of observations.
func (h *Histogram) Count() float64 {
	var count uint64
	for i := range h.counts {
		count += h.counts[i].Load()
	}
	return float64(count)
}

// Histograms holds a histogram for each key, and is safe for concurrent use.
// The zero value has no bounds, and serves as a set of counters.
type Histograms[K comparable] struct {
	// Bounds are those of NewHistogram, and must not change.
	Bounds []float64

	byKey sync.Map // of *Histogram
}

// Of returns the key's histogram, which it makes if there is none.
func (hs *Histograms[K]) Of(key K) *Histogram {
	h, ok := hs.byKey.Load(key)
	if !ok {
		h, _ = hs.byKey.LoadOrStore(key, NewHistogram(hs.Bounds))
	}
	return h.(*Histogram)
}

// Count adds one to the key's counter.
func (hs *Histograms[K]) Count(key K) { hs.Of(key).Observe(0) }

// All returns the histograms in a map of the caller's own.
func (hs *Histograms[K]) All() map[K]*Histogram {
	all := map[K]*Histogram{}
	for key, h := range hs.byKey.Range {
		all[key.(K)] = h.(*Histogram)
	}
	return all
}

// Delete forgets a key.
func (hs *Histograms[K]) Delete(key K) { hs.byKey.Delete(key) }
