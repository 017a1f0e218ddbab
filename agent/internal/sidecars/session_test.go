package sidecars

import (
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

func TestOnlyAFirstWriteWaitsForThePodsIPsAndNotForLong(t *testing.T) {
	for name, tc := range map[string]struct {
		state           agonesv1.GameServerState
		reported, waits time.Duration
	}{
		"it goes once the kubelet reports them":  {agonesv1.StateStarting, podIPTimeout / 4, podIPTimeout / 4},
		"or without them, if that is slow":       {agonesv1.StateStarting, time.Minute, podIPTimeout},
		"a server that is further does not wait": {agonesv1.StateScheduled, time.Minute, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &session{Backend: &Backend{inboxes: newInboxes()}, server: serverIn(tc.state), pod: &corev1.Pod{}}
				s.server.Status.Address, s.inbox = "", s.inboxes.join(identity{}, nil)
				report := time.AfterFunc(tc.reported, func() {
					s.inboxes.podChanged(nil, &corev1.Pod{Status: corev1.PodStatus{PodIPs: []corev1.PodIP{{IP: "192.0.2.7"}}}})
				})
				defer report.Stop()
				began := time.Now()
				if err := s.awaitPodIPs(t.Context()); err != nil || time.Since(began) != tc.waits {
					t.Errorf("awaitPodIPs() = %v after %s, want nil after %s", err, time.Since(began), tc.waits)
				}
			})
		})
	}
}
