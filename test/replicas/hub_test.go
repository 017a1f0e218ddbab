package replicas_test

import (
	"bufio"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

var burst = flag.Int("burst", 32, "servers, and requests, in each burst of allocations")

// loss takes something away. It is prepared first, then struck, then mended.
type loss struct {
	name    string
	prepare func(testing.TB) (strike, mend func())
}

// lossOfHolder strikes the hub replica that holds the cluster's stream.
func lossOfHolder(name string, strike, mend func(*rig.Sandbox, testing.TB, string)) loss {
	return loss{name, func(t testing.TB) (func(), func()) {
		t.Helper()
		hub := holder(t)
		return func() { strike(sandbox, t, hub) }, func() { mend(sandbox, t, hub) }
	}}
}

func lossOfLeader(name string, signal syscall.Signal) loss {
	return loss{name, func(t testing.TB) (func(), func()) {
		t.Helper()
		leader := startLeader(t)
		strike := func() {
			if err := leader.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
		}
		return strike, func() { awaitLeader(t, "agent-1") }
	}}
}

func losses() []loss {
	return []loss{
		lossOfHolder("hub stopped", (*rig.Sandbox).Stop, (*rig.Sandbox).Start),
		lossOfHolder("hub killed", (*rig.Sandbox).Kill, (*rig.Sandbox).Start),
		lossOfHolder("hub paused", (*rig.Sandbox).Pause, (*rig.Sandbox).Resume),
		lossOfLeader("agent stopped", syscall.SIGTERM),
		lossOfLeader("agent killed", syscall.SIGKILL),
	}
}

// allocateBurst returns each request's server, and calls strike halfway.
func (m *matchmaker) allocateBurst(t *testing.T, strike func()) []string {
	t.Helper()
	given := make([]string, *burst)
	requests := make(chan int)
	var callers sync.WaitGroup
	defer callers.Wait()
	defer close(requests)
	for range min(50, max(*burst/4, 1)) {
		callers.Go(func() {
			for n := range requests {
				var err error
				if given[n], err = m.allocate(t.Context(), n, fmt.Sprint("match-", n)); err != nil {
					t.Errorf("request %d: %v", n, err)
				}
			}
		})
	}
	for n := range *burst {
		if requests <- n; n == *burst/2 {
			strike()
		}
	}
	return given
}

func TestABurstWithIDsGetsEveryServerOnceWhateverIsLost(t *testing.T) {
	for _, loss := range losses() {
		t.Run(loss.name, func(t *testing.T) {
			strike, mend := loss.prepare(t)
			m := newMatchmaker(t, readyFleet(t, *burst), 3*time.Second)
			given := m.allocateBurst(t, strike)
			mend()
			t.Logf("the failed tries of %d requests: %v", *burst, m.failures)

			m.awaitOnly(t, given...)
			for n, want := range given {
				if got, err := m.allocate(t.Context(), n+1, fmt.Sprint("match-", n)); got != want {
					t.Fatalf("request %d got %s, and at another replica %q, %v", n, want, got, err)
				}
			}
			rig.Eventually(t, func() error {
				if server, err := m.try(t.Context(), 0, "", rig.Timeout); hubv1.ReasonOf(err) != hubv1.Reason_NO_CAPACITY {
					return fmt.Errorf("the empty fleet gave %q, want NO_CAPACITY: %w", server, err)
				}
				return nil
			})
		})
	}
}

func TestALostReplyIsRepeatedByTheReplicasThatRemain(t *testing.T) {
	m := newMatchmaker(t, readyFleet(t, 3), 10*time.Second)
	watch := sandbox.Command(t, "get", "fleets", "-n", m.namespace, "-w", "-o", "json")
	output, err := watch.StdoutPipe()
	if err != nil || watch.Start() != nil {
		t.Fatalf("could not start the watch: %v", err)
	}
	t.Cleanup(func() { _ = watch.Wait() }) // the end of the test's context kills it
	lines := bufio.NewScanner(output)
	awaitLine := func(text string) {
		t.Helper()
		defer time.AfterFunc(rig.Timeout, func() { _ = output.Close() }).Stop()
		for !strings.Contains(strings.ReplaceAll(lines.Text(), " ", ""), text) {
			if !lines.Scan() {
				t.Fatalf("the watch never showed %s", text)
			}
		}
	}
	awaitLine(`"ready":3`)

	lost, err := m.allocate(t.Context(), 0, "match")
	if err != nil {
		t.Fatal(err)
	}
	sandbox.Kill(t, hubs[0])
	defer sandbox.Start(t, hubs[0])
	for replica := range hubs {
		if got, err := m.allocate(t.Context(), replica+1, "match"); got != lost {
			t.Errorf("retry %d got %q, %v; want %s", replica+1, got, err, lost)
		}
	}
	m.awaitOnly(t, lost)

	// The CLI lists the dead replica first.
	rig.Eventually(t, func() error {
		_, err := sandbox.TryCLI(t, "allocate", "-n", m.namespace, "--fleet", "arena", "--request-id", "second")
		return err
	})
	awaitLine(`"allocated":2`)
}

func TestAPlacerThatWakesDeposedUndoesNothing(t *testing.T) {
	ns := sandbox.Namespace(t)
	place := func(buffer int, at ...string) {
		t.Helper()
		cmd := sandbox.Command(t, "apply", "--hub", sandbox.Address(t, at[0], "api"), "-f", "-")
		cmd.Stdin = strings.NewReader(fmt.Sprintf(`{apiVersion: regatta.dev/v1, kind: GlobalFleet, metadata: {name: arena, namespace: %s},
  spec: {capacity: {buffer: %d, maxReplicas: 9}, fleet: {%s}}}`, ns, buffer, template))
		if _, err := rig.Output(cmd); err != nil {
			t.Fatal(err)
		}
		awaitReady(t, ns, buffer, at...)
	}
	place(1, hubs...)

	deposed := placer(t)
	sandbox.Pause(t, deposed)
	resume := sync.OnceFunc(func() { sandbox.Resume(t, deposed) })
	defer resume()
	place(3, slices.DeleteFunc(slices.Clone(hubs), func(hub string) bool { return hub == deposed })...)
	resume()

	t.Logf("%s gave way to %s", deposed, placer(t))
	awaitReady(t, ns, 3, hubs...)
	// A real divergence lasts until the next apply. The replica that woke may only have yet to read etcd.
	rig.Eventually(t, func() error {
		shown, err := sandbox.TryCLI(t, "get", "globalfleets", "-n", ns)
		if strings.Contains(shown, "Diverged") {
			return fmt.Errorf("two placers have issued revisions:\n%s", shown)
		}
		return err
	})
	place(2, hubs...)
}
