package sandbox

import (
	"testing"
	"time"
)

func TestRestartsBackOffAsUnderAKubelet(t *testing.T) {
	const s = time.Second
	var b backoff
	for i, step := range []struct{ ran, want time.Duration }{
		{s, 0},
		{s, 10 * s},
		{s, 20 * s},
		{9 * time.Minute, 40 * s},
		{s, 80 * s},
		{s, 160 * s},
		{s, 300 * s},
		{s, 300 * s},
		{10 * time.Minute, 0},
		{s, 10 * s},
	} {
		if got := b.after(step.ran); got != step.want {
			t.Errorf("exit %d, after a run of %s: waits %s, want %s", i+1, step.ran, got, step.want)
		}
	}
}
