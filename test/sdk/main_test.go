// Package sdk_test drives real sidecars against a real agent and API server.
package sdk_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/sidecar/sdk"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

var sandbox *rig.Sandbox

func TestMain(m *testing.M) {
	if flag.Parse(); testing.Short() {
		return
	}
	rig.Main(m, &sandbox, rig.Options{Nodes: rig.Process, AgentArgs: []string{"--max-list-items=2000"}, Images: map[string]string{
		// It does nothing until the file $UNTIL exists. The test makes its SDK calls for it.
		"idle": `sh -c 'until [ -e "$UNTIL" ]; do sleep 0.5; done'`,
		// The real sidecar, having said which process it is.
		"regatta-sidecar": fmt.Sprintf(`sh -c 'echo "pid=$$"; exec "$0" "$@"' %q`, rig.Program("regatta-sidecar")),
		"node-game":       fmt.Sprintf("node %q", filepath.Join(rig.Root(), "test/sdk/testdata/node/game.js")),
	}})
}

func cluster() *rig.Cluster { return sandbox.Cluster("eu") }

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// failure drops the result of a call.
func failure[T any](_ T, err error) error { return err }

// idleContainer runs until end is called.
func idleContainer(t *testing.T, name string) (container corev1.Container, end func()) {
	path := filepath.Join(t.TempDir(), "end")
	container = corev1.Container{Name: name, Image: "idle", Env: []corev1.EnvVar{{Name: "UNTIL", Value: path}}}
	return container, func() { must(t, os.WriteFile(path, nil, 0o600)) }
}

// server is a GameServer on a process node.
type server struct {
	t *testing.T
	client.ObjectKey
	// exit ends an idle game with code 0.
	exit func()
}

// launch creates a server with an idle game and no health check, as the edits leave it.
func launch(t *testing.T, namespace, name string, edits ...func(*agonesv1.GameServerSpec)) server {
	t.Helper()
	game, exit := idleContainer(t, "game")
	gs := &agonesv1.GameServer{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: agonesv1.GameServerSpec{
		Health:   agonesv1.Health{Disabled: true},
		Counters: map[string]agonesv1.CounterStatus{"rooms": {Capacity: 1000}},
		Lists:    map[string]agonesv1.ListStatus{"players": {Capacity: 100}},
		Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{game}}},
	}}
	for _, edit := range edits {
		edit(&gs.Spec)
	}
	must(t, cluster().Create(t.Context(), gs))
	return server{t: t, ObjectKey: client.ObjectKeyFromObject(gs), exit: exit}
}

func (s server) get() *agonesv1.GameServer {
	s.t.Helper()
	return s.await(func(*agonesv1.GameServer) error { return nil })
}

func (s server) await(check func(*agonesv1.GameServer) error) (gs *agonesv1.GameServer) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		gs = &agonesv1.GameServer{}
		if err := cluster().Get(s.t.Context(), s.ObjectKey, gs); err != nil {
			return err
		}
		return check(gs)
	})
	return gs
}

func inState(want agonesv1.GameServerState) func(*agonesv1.GameServer) error {
	return func(gs *agonesv1.GameServer) error {
		if gs.Status.State != want {
			return fmt.Errorf("%s is %s (%s), want %s", gs.Name, gs.Status.State, gs.Reason(), want)
		}
		return nil
	}
}

func labelled(key, want string) func(*agonesv1.GameServer) error {
	return func(gs *agonesv1.GameServer) error {
		if got := gs.Labels[agonesv1.SDKPrefix+key]; got != want {
			return fmt.Errorf("label %s = %q, want %q", key, got, want)
		}
		return nil
	}
}

func (s server) awaitGone() {
	s.t.Helper()
	for _, object := range []client.Object{&agonesv1.GameServer{}, &corev1.Pod{}} {
		rig.Eventually(s.t, func() error {
			if err := cluster().Get(s.t.Context(), s.ObjectKey, object); !apierrors.IsNotFound(err) {
				return errors.Join(fmt.Errorf("the %T %s is not gone", object, s.Name), err)
			}
			return nil
		})
	}
}

// awaitLog returns what the pattern's group matched, each time, once it has matched at least that many times.
func (s server) awaitLog(container, pattern string, times int) []string {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		return failure(sandbox.TryCLI(s.t, "sandbox", "logs", "--dir="+sandbox.Dir, "eu/"+s.String()+"/"+container))
	})
	return awaitMatches(s.t, func() string { return cluster().PodLogs(s.t, s.Namespace, s.Name, container) }, pattern, times)
}

func awaitMatches(t *testing.T, log func() string, pattern string, times int) (groups []string) {
	t.Helper()
	rig.Eventually(t, func() error {
		text := log()
		groups = nil
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			groups = append(groups, match[len(match)-1])
		}
		if len(groups) < times {
			return fmt.Errorf("%s matches %d times, not %d, in:\n%s", pattern, len(groups), times, text)
		}
		return nil
	})
	return groups
}

const grpcAddressInLog = `"grpc":"([^"]+)"`

// connect returns the game's end of the SDK, once the sidecar has reached the agent.
func (s server) connect() *sdk.Client {
	s.t.Helper()
	return connect(s.t, s.awaitLog(agonesv1.SidecarContainer, grpcAddressInLog, 1)[0])
}

func connect(t *testing.T, address string) *sdk.Client {
	t.Helper()
	game, err := sdk.NewAt(address)
	must(t, err)
	t.Cleanup(func() { _ = game.Close() })
	rig.Eventually(t, func() error { return failure(game.GameServer(t.Context())) })
	return game
}

// signalSidecar signals the sidecar's latest process.
func (s server) signalSidecar(signal syscall.Signal) {
	s.t.Helper()
	pids := s.awaitLog(agonesv1.SidecarContainer, `pid=(\d+)`, 1)
	pid, err := strconv.Atoi(pids[len(pids)-1])
	must(s.t, err)
	process, err := os.FindProcess(pid)
	must(s.t, err)
	must(s.t, process.Signal(signal))
}

// allocate takes the namespace's one Ready or Allocated server, as a matchmaker would.
func allocate(t *testing.T, namespace, spec string) {
	t.Helper()
	manifest := `{apiVersion: allocation.agones.dev/v1, kind: GameServerAllocation, spec: {selectors: [{gameServerState: Allocated}, {}], ` + spec + `}}`
	rig.Eventually(t, func() error {
		state, err := cluster().TryKubectl(t, "---\n"+manifest, "create", "--namespace="+namespace, "--filename=-", "--output=jsonpath={.status.state}")
		if err == nil && state != "Allocated" {
			return fmt.Errorf("the allocation is %s", state)
		}
		return err
	})
}

// awaitSeen waits until the game sees the state, and returns what it then sees.
func awaitSeen(t *testing.T, game *sdk.Client, want agonesv1.GameServerState) (gs *sdk.GameServer) {
	t.Helper()
	rig.Eventually(t, func() (err error) {
		if gs, err = game.GameServer(t.Context()); err == nil && gs.GetStatus().GetState() != string(want) {
			return fmt.Errorf("the game sees %s, want %s", gs.GetStatus().GetState(), want)
		}
		return err
	})
	return gs
}
