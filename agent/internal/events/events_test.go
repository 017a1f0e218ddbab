package events

import (
	"log/slog"
	"testing"
	"testing/synctest"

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
		if normals, warnings := len(sink.normals), len(sink.warnings); normals != 2*burstSeconds || warnings != 5000 {
			t.Errorf("queued %d Normal events and %d Warnings, want %d and 5000", normals, warnings, 2*burstSeconds)
		}
	})
}
