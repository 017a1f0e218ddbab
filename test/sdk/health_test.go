package sdk_test

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// strictHealth fails a silent game two seconds after it starts.
func strictHealth(spec *agonesv1.GameServerSpec) {
	spec.Health = agonesv1.Health{InitialDelaySeconds: 1, PeriodSeconds: 1, FailureThreshold: 1}
}

// ownProbe gives the game a liveness probe that always passes, so that the kubelet never asks the sidecar about it.
func ownProbe(spec *agonesv1.GameServerSpec) {
	spec.Template.Spec.Containers[0].LivenessProbe = &corev1.Probe{
		ProbeHandler:        corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(8080)}},
		InitialDelaySeconds: 3600,
	}
}

func missedItsPings(gs *agonesv1.GameServer) error {
	if gs.Reason().Cause != agonesv1.CauseHealthCheckFailed {
		return fmt.Errorf("%s is %s, with the reason %q", gs.Name, gs.Status.State, gs.Reason())
	}
	return inState(agonesv1.StateUnhealthy)(gs)
}

// An init container holds the game back here, as a slow pull of its image would.
func TestTheHealthClockStartsWithTheGameContainer(t *testing.T) {
	t.Parallel()
	pull, finishPull := idleContainer(t, "pull")
	s := launch(t, sandbox.Namespace(t), "arena", strictHealth, ownProbe, func(spec *agonesv1.GameServerSpec) {
		spec.Template.Spec.InitContainers = []corev1.Container{pull}
	})
	s.awaitLog(agonesv1.SidecarContainer, "Connected to the agent", 1)
	must(t, s.connect().SetLabel(t.Context(), "stage", "pulling")) // An init container may use the SDK too.
	s.await(inState(agonesv1.StateScheduled))
	rig.Consistently(t, 5*time.Second, func() error { return inState(agonesv1.StateScheduled)(s.get()) })

	// This game never calls the SDK, so only the agent's word can start the clock.
	finishPull()
	s.await(missedItsPings)
}

func TestAGameThatStartsLateBecomesReady(t *testing.T) {
	t.Parallel()
	pull, finishPull := idleContainer(t, "pull")
	s := launch(t, sandbox.Namespace(t), "arena", exampleGame(), func(spec *agonesv1.GameServerSpec) {
		spec.Health = agonesv1.Health{InitialDelaySeconds: 1, PeriodSeconds: 1, FailureThreshold: 8}
		spec.Template.Spec.InitContainers = []corev1.Container{pull}
	})
	s.awaitLog(agonesv1.SidecarContainer, "Connected to the agent", 1)
	s.await(inState(agonesv1.StateScheduled))
	rig.Consistently(t, 10*time.Second, func() error { return inState(agonesv1.StateScheduled)(s.get()) })
	finishPull()
	s.await(inState(agonesv1.StateReady))
}

func TestPingsAreCheckedWhateverElseThePodHas(t *testing.T) {
	t.Parallel()
	s := launch(t, sandbox.Namespace(t), "arena", exampleGame(), ownProbe, func(spec *agonesv1.GameServerSpec) {
		spec.Health = agonesv1.Health{InitialDelaySeconds: 1, PeriodSeconds: 1, FailureThreshold: 8}
		spec.Ports[0].ContainerPort = 8080
		pod := &spec.Template.Spec
		pod.Volumes = []corev1.Volume{{Name: "empty", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "empty", MountPath: "/scratch"}}
	})
	address := addressOf(s.await(inState(agonesv1.StateReady)))
	rig.Consistently(t, 10*time.Second, func() error { return inState(agonesv1.StateReady)(s.get()) })
	rig.Exchange(t, address, "UNHEALTHY")
	s.await(missedItsPings)
}

func TestAnUnhealthyGameCanOnlyShutDown(t *testing.T) {
	t.Parallel()
	s := launch(t, sandbox.Namespace(t), "arena", strictHealth, ownProbe)
	game := s.connect()
	s.await(missedItsPings)

	must(t, game.Ready(t.Context()))
	if err := game.Allocate(t.Context()); status.Code(err) != codes.FailedPrecondition {
		t.Errorf("Allocate gave %v, want FailedPrecondition", err)
	}
	must(t, missedItsPings(s.get()), game.Shutdown(t.Context()))
	s.awaitGone()
}
