package allocation_test

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// settleTime is how long a fleet is watched for a server too many.
const settleTime = 2 * time.Second

func TestAFleetAtZeroWakesForThoseWhoWaitAndSleepsAgain(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	s.Apply(t, s.namespace, `
apiVersion: agones.dev/v1
kind: Fleet
metadata: {name: nightly}
spec:
  replicas: 0
  template:
    spec:
      template:
        metadata: {annotations: {`+rig.ReadyAfter+`: never}}
        spec: {containers: [{name: game, image: game}]}
---
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata: {name: nightly}
spec:
  fleetName: nightly
  policy: {type: Buffer, buffer: {bufferSize: 0, minReplicas: 0, maxReplicas: 2}}`)

	wait := func(ctx context.Context) <-chan answer {
		answers := make(chan answer, 1)
		go func() {
			response, err := s.call(ctx, `selectors: [{matchLabels: {agones.dev/fleet: nightly}}]`, "regatta-wait", "2m")
			answers <- answer{response, err}
		}()
		return answers
	}
	impatient, cancel := context.WithCancel(t.Context())
	defer cancel()
	first := wait(impatient)
	s.awaitCount(agonesv1.StateScheduled, 1)
	second, third := wait(t.Context()), wait(t.Context())
	s.awaitCount(agonesv1.StateScheduled, 2)
	rig.Consistently(t, settleTime, func() error { return s.count(anyState, 2) })

	cancel()
	if got := <-first; status.Code(got.err) != codes.Canceled {
		t.Fatalf("the caller who cancelled got %+v", got)
	}
	// The cancellation is ahead of this call on their connection.
	if _, err := s.call(t.Context(), `{}`); reasonOf(err) != "NO_CAPACITY" {
		t.Fatalf("a caller who will not wait got %v", err)
	}
	for _, gs := range s.inState(anyState) {
		s.Annotate(t, s.namespace, gs.Name, rig.Call, "Ready")
	}
	a, b := <-second, <-third
	if a.err != nil || b.err != nil || a.GetGameServerName() == b.GetGameServerName() {
		t.Fatalf("the two who stayed got %+v and %+v", a, b)
	}
	must(t, s.count(agonesv1.StateAllocated, 2))
	must(t, s.count(anyState, 2))

	s.Annotate(t, s.namespace, a.GetGameServerName(), rig.Call, "Shutdown")
	s.Annotate(t, s.namespace, b.GetGameServerName(), rig.Call, "Shutdown")
	s.awaitCount(anyState, 0)
	rig.Consistently(t, settleTime, func() error { return s.count(anyState, 0) })
}
