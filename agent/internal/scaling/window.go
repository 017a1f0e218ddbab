package scaling

import (
	"slices"
	"time"
)

// Window delays shrinking: it gives the largest size wanted within the last
// while. The zero value remembers nothing.
type Window struct {
	// peaks fall in size as they advance in time. The last is wanted still.
	peaks []peak
}

type peak struct {
	size  int32
	until time.Time // when it stopped being wanted
}

// Stabilize records that want is the size wanted from now on. It returns the size
// to use, and when that will fall if nothing changes (the zero time for never).
func (w *Window) Stabilize(want int32, now time.Time, delay time.Duration) (size int32, falls time.Time) {
	if len(w.peaks) > 0 {
		w.peaks[len(w.peaks)-1].until = now
	}
	w.peaks = slices.DeleteFunc(w.peaks, func(p peak) bool {
		return p.size <= want || now.Sub(p.until) >= delay
	})
	w.peaks = append(w.peaks, peak{size: want})
	if len(w.peaks) == 1 {
		return want, time.Time{}
	}
	return w.peaks[0].size, w.peaks[0].until.Add(delay)
}
