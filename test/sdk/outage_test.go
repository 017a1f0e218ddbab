package sdk_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/sidecar/sdk"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// These tests stop parts of the shared sandbox, so none of them is parallel.

// tally makes calls whose stored effect shows any loss, repeat or change of order.
type tally struct {
	t       *testing.T
	game    *sdk.Client
	players []string
}

func (c *tally) step() {
	c.t.Helper()
	name, ctx := strconv.Itoa(len(c.players)), c.t.Context()
	c.players = append(c.players, name)
	must(c.t, failure(c.game.AddToCounter(ctx, "rooms", 1)), failure(c.game.AddToList(ctx, "players", name)), c.game.SetLabel(ctx, "step", name))
}

func (c *tally) checkStored(s server) {
	c.t.Helper()
	status := s.await(labelled("step", c.players[len(c.players)-1])).Status
	if rooms, players := status.Counters["rooms"].Count, status.Lists["players"].Values; rooms != int64(len(c.players)) || !slices.Equal(players, c.players) {
		c.t.Errorf("%s stored %d rooms and the players %v, want %d and %v", s.Name, rooms, players, len(c.players), c.players)
	}
}

func stop(t *testing.T, component string) {
	sandbox.Kill(t, component)
	t.Cleanup(func() { sandbox.Start(t, component) })
}

func TestGamesRideOutAnOutage(t *testing.T) {
	namespace := sandbox.Namespace(t)
	playing := launch(t, namespace, "playing", exampleGame(), func(spec *agonesv1.GameServerSpec) {
		spec.Health = agonesv1.Health{InitialDelaySeconds: 1, PeriodSeconds: 1, FailureThreshold: 8}
	})
	crashing, ending, leaving := launch(t, namespace, "crashing"), launch(t, namespace, "ending"), launch(t, namespace, "leaving")
	address := addressOf(playing.await(inState(agonesv1.StateReady)))
	steady, shaken := &tally{t: t, game: playing.connect()}, &tally{t: t, game: crashing.connect()}
	ender, leaver := ending.connect(), leaving.connect()
	must(t, steady.game.Allocate(t.Context()), ender.Allocate(t.Context()), leaver.Allocate(t.Context()), shaken.game.Ready(t.Context()))
	crashing.await(inState(agonesv1.StateReady))
	step := func() {
		steady.step()
		shaken.step()
	}

	step()
	stop(t, "agent-eu")
	step()
	impatient, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if err := shaken.game.Allocate(impatient); err == nil {
		t.Error("Allocate succeeded with no agent to store it")
	}
	stop(t, "apiserver-eu")
	step()
	crashing.signalSidecar(syscall.SIGKILL)
	crashing.awaitLog(agonesv1.SidecarContainer, grpcAddressInLog, 2)
	rig.Eventually(t, func() error { return failure(shaken.game.GameServer(t.Context())) })
	step()
	must(t, ender.Shutdown(t.Context()))
	leaving.exit()
	if got := rig.Exchange(t, address, "still there?"); got != "ACK: still there?" {
		t.Errorf("during the outage the game answered %q", got)
	}

	sandbox.Start(t, "apiserver-eu")
	sandbox.Start(t, "agent-eu")
	step()
	steady.checkStored(playing)
	shaken.checkStored(crashing)
	must(t, inState(agonesv1.StateAllocated)(playing.get()), inState(agonesv1.StateReady)(crashing.get()))
	ending.awaitGone()
	leaving.awaitGone()
	checkNeverRestarted(playing)
}

func checkNeverRestarted(s server) {
	var pod corev1.Pod
	must(s.t, cluster().Get(s.t.Context(), s.ObjectKey, &pod))
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if container.RestartCount != 0 || container.State.Running == nil {
			s.t.Errorf("container %s was harmed: %+v", container.Name, container)
		}
	}
}

func TestAStoppingSidecarDeliversItsQueue(t *testing.T) {
	s := launch(t, sandbox.Namespace(t), "arena")
	calls := &tally{t: t, game: s.connect()}
	must(t, calls.game.Allocate(t.Context()))
	// An agent that is paused keeps its lease, and so is back at once.
	agent := sandbox.Component(t, "agent-eu").PID
	must(t, syscall.Kill(agent, syscall.SIGSTOP))
	defer func() { _ = syscall.Kill(agent, syscall.SIGCONT) }()

	calls.step()
	must(t, calls.game.Ready(t.Context()))
	calls.step() // It waits behind the batch that is under way.
	s.signalSidecar(syscall.SIGTERM)
	s.awaitLog(agonesv1.SidecarContainer, "Delivering queued calls", 1)
	rig.Consistently(t, time.Second, func() error {
		if runs := s.awaitLog(agonesv1.SidecarContainer, "pid=", 1); len(runs) > 1 {
			return fmt.Errorf("the sidecar exited with its queue undelivered, and has run %d times", len(runs))
		}
		return nil
	})
	must(t, syscall.Kill(agent, syscall.SIGCONT))
	s.awaitLog(agonesv1.SidecarContainer, "Delivered every queued call", 1)
	calls.checkStored(s)
	must(t, inState(agonesv1.StateReady)(s.get()))
}
