package events

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
)

func TestABurstShedsNormalEventsButNoWarnings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink := NewSink(nil, scheme.Scheme, 2, slog.New(slog.DiscardHandler))
		recorder := sink.Recorder("test")
		for range 5000 {
			recorder.Normal(&corev1.Pod{}, "Fine", "")
			recorder.Warning(&corev1.Pod{}, "Broken", "")
		}
		if normals, warnings := len(sink.normals), len(sink.warnings); normals != 2*stormSeconds || warnings != 5000 {
			t.Errorf("queued %d Normal events and %d Warnings, want %d and 5000", normals, warnings, 2*stormSeconds)
		}
	})
}

func TestAStormSilencesOnlyItsOwnTopicAndOnlyWhileItLasts(t *testing.T) {
	const perSecond = 10
	s, now := newStorms(perSecond), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	common, rare := topic{"allocator", "Allocated"}, topic{"fleet", "Scaled"}
	kept := func(n int, gap time.Duration) (count int) {
		for range n {
			if now = now.Add(gap); s.calm(common, now) {
				count++
			}
		}
		return count
	}
	if got := kept(1000, time.Second/perSecond); got != 1000 {
		t.Errorf("%d of 1000 events at the rate were kept, want all", got)
	}
	kept(100, time.Millisecond)
	if got := kept(10_000, 10*time.Millisecond); got != 0 {
		t.Errorf("%d events of a storm were kept, want none", got)
	}
	if !s.calm(rare, now) {
		t.Error("the storm silenced another topic")
	}
	if kept(1, (stormSeconds+1)*time.Second) != 1 {
		t.Error("the topic is still silent after the storm")
	}
}
