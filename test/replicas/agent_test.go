package replicas_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

const fleetSize = 90

// startLeader starts a second agent and makes it lead. The sandbox's own agent,
// which gets all requests and all sidecars, becomes the follower.
func startLeader(t testing.TB, flags ...string) *exec.Cmd {
	t.Helper()
	// Nothing else listens on this address, so the port stays free until the agent takes it.
	probe, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.2:0")
	if err != nil {
		t.Fatal(err)
	}
	address := probe.Addr().String()
	probe.Close()
	log, err := os.Create(filepath.Join(sandbox.Dir, "logs", strings.ReplaceAll(t.Name(), "/", "-")+".log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()

	second := sandbox.Command(t, "agent", leaseFlag, "--replica-name=second", "--kubeconfig="+filepath.Join(sandbox.Dir, "data", "clusters", "eu", "agent.kubeconfig"),
		"--sidecar-listen="+address, "--api-listen=127.0.0.1:0", "--http-listen=127.0.0.1:0",
		"--cluster-name=eu", "--hub="+strings.Join(hubAddresses(t), ","))
	second.Args, second.Stderr = append(second.Args, flags...), log
	if err := second.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = second.Wait() }) // the end of the test's context kills it
	sandbox.Stop(t, "agent-eu")
	awaitLeader(t, "second")
	sandbox.Start(t, "agent-eu")
	return second
}

func awaitLeader(t testing.TB, name string) {
	t.Helper()
	rig.Eventually(t, func() error {
		var lease coordinationv1.Lease
		if err := sandbox.Cluster("eu").Get(t.Context(), client.ObjectKey{Namespace: "regatta-system", Name: "regatta-agent"}, &lease); err != nil {
			return err
		}
		if holder := *lease.Spec.HolderIdentity; !strings.HasPrefix(holder, name+"@") {
			return fmt.Errorf("the leader is %q, want %s", holder, name)
		}
		return nil
	})
}

// allocateAll takes every server of a new Fleet, with no ids and no retries, and
// calls disturb a third of the way in. Every request must get a server of its own.
func allocateAll(t *testing.T, disturb func()) {
	t.Helper()
	cluster, ns := sandbox.Cluster("eu"), readyFleet(t, fleetSize)

	ctx, cancel := context.WithTimeout(t.Context(), rig.Timeout)
	defer cancel()
	var sent atomic.Int32
	var given sync.Map
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for n := sent.Add(1); n <= fleetSize; n = sent.Add(1) {
				if n == fleetSize/3 {
					disturb()
				}
				request := &allocationv1.GameServerAllocation{ObjectMeta: metav1.ObjectMeta{Namespace: ns}}
				if err := cluster.Create(ctx, request); err != nil || request.Status.State != allocationv1.Allocated {
					t.Errorf("request %d: %s, %v", n, request.Status.State, err)
				} else if _, twice := given.LoadOrStore(request.Status.GameServerName, n); twice {
					t.Errorf("%s was given out twice", request.Status.GameServerName)
				}
			}
		})
	}
	callers.Wait()

	var servers agonesv1.GameServerList
	if err := cluster.List(ctx, &servers, client.InNamespace(ns)); err != nil {
		t.Fatal(err)
	}
	for _, gs := range servers.Items {
		if _, ok := given.Load(gs.Name); !ok || gs.Status.State != agonesv1.StateAllocated {
			t.Errorf("%s is %s; given to a caller: %t", gs.Name, gs.Status.State, ok)
		}
	}
}

// wake resumes a deposed leader, and stops it once it has given up its term.
func wake(t *testing.T, leader *exec.Cmd) {
	t.Helper()
	if err := leader.Process.Signal(syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	rig.Eventually(t, func() error {
		log, err := os.ReadFile(leader.Stderr.(*os.File).Name())
		if _, since, _ := strings.Cut(string(log), "lost the leader's lease"); !strings.Contains(since, "Attempting to acquire leader lease") {
			return errors.New("it has not stood for election again")
		}
		return err
	})
	awaitLeader(t, "agent-1")
	if err := leader.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
}

func TestNoAllocationFailsWhenTheLeaderGoes(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(strings.Fields(signal.String())[0], func(t *testing.T) {
			leader := startLeader(t)
			allocateAll(t, func() {
				if err := leader.Process.Signal(signal); err != nil {
					t.Error(err)
				}
			})
			awaitLeader(t, "agent-1")

			// A leader that wakes to find itself deposed must not carry on, but start afresh and follow.
			if signal == syscall.SIGSTOP {
				wake(t, leader)
			}
			if err := leader.Wait(); (err == nil) != (signal != syscall.SIGKILL) {
				t.Errorf("the old leader ended with %v", err)
			}
		})
	}
}
