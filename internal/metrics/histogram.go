package metrics

import (
	"maps"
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

	mu    sync.RWMutex
	byKey map[K]*Histogram
}

// Of returns the key's histogram, which it makes if there is none.
func (hs *Histograms[K]) Of(key K) *Histogram {
	hs.mu.RLock()
	h := hs.byKey[key]
	hs.mu.RUnlock()
	if h != nil {
		return h
	}
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.byKey == nil {
		hs.byKey = map[K]*Histogram{}
	}
	if hs.byKey[key] == nil {
		hs.byKey[key] = NewHistogram(hs.Bounds)
	}
	return hs.byKey[key]
}

// Count adds one to the key's counter.
func (hs *Histograms[K]) Count(key K) { hs.Of(key).Observe(0) }

// All returns a map of the caller's own, so that a slow scrape holds nobody up.
func (hs *Histograms[K]) All() map[K]*Histogram {
	hs.mu.RLock()
	defer hs.mu.RUnlock()
	return maps.Clone(hs.byKey)
}

// Delete forgets a key.
func (hs *Histograms[K]) Delete(key K) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	delete(hs.byKey, key)
}
