package forward

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/agent/internal/election"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/wait"
	replicav1 "github.com/regatta-dev/regatta/proto/regatta/replica/v1"
)

const leaderTimeout = 12 * time.Second

// replicas are the forwarders a, b and c, their election, and the network between them.
// In place of an allocator, each has the test, which is handed every request that gets so far.
type replicas struct {
	t          *testing.T
	forwarders map[string]*Forwarder
	arrivals   chan arrival

	mu      sync.Mutex
	leader  string
	dead    map[string]bool
	changed wait.Broadcast
}

// An arrival is a request at a leader's allocator. An answer of nil gives it a server named after the replica.
type arrival struct {
	replica string
	request alloc.Request
	answer  chan<- error
}

type allocatorOf struct {
	name string
	*replicas
}

func (a allocatorOf) Allocate(ctx context.Context, request alloc.Request) (result, error) {
	deposed, answer := a.changed.Changed(), make(chan error, 1)
	a.arrivals <- arrival{a.name, request, answer}
	select {
	case err := <-answer:
		return result{GameServerName: a.name}, err
	case <-deposed:
		return result{}, alloc.ReasonUnavailable.Err()
	case <-ctx.Done():
		return result{}, ctx.Err()
	}
}

// simulate runs a test in which a leads at first.
func simulate(t *testing.T, test func(*testing.T, *replicas)) {
	synctest.Test(t, func(t *testing.T) {
		r := &replicas{t: t, forwarders: map[string]*Forwarder{}, arrivals: make(chan arrival, 100), leader: "a", dead: map[string]bool{}}
		for _, name := range []string{"a", "b", "c"} {
			leader := func() (election.Leader, <-chan struct{}) {
				r.mu.Lock()
				defer r.mu.Unlock()
				return election.Leader{Self: r.leader == name, Address: r.leader}, r.changed.Changed()
			}
			serving := func() bool {
				current, _ := leader()
				return current.Self
			}
			options := Options{Serving: serving, Leader: leader, LeaderTimeout: leaderTimeout, Proof: []byte("proof")}
			r.forwarders[name] = newForwarder(allocatorOf{name, r}, r, options)
		}
		test(t, r)
	})
}

func (r *replicas) call(ctx context.Context, address string, call *replicav1.AllocateRequest) (*replicav1.AllocateResponse, error) {
	if r.isDead(address) {
		return nil, errNoLeader
	}
	reply, err := receiver{forwarder: r.forwarders[address]}.Allocate(ctx, call)
	if r.isDead(address) {
		return nil, errNoAnswer
	}
	return reply, err
}

func (*replicas) close() {}

func (r *replicas) isDead(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.dead[name]
}

// kill ends a replica without a word. It leads until another is elected.
func (r *replicas) kill(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dead[name] = true
}

// elect makes a replica the leader, or nobody if name is empty.
func (r *replicas) elect(name string) {
	r.mu.Lock()
	r.leader = name
	r.changed.Notify()
	r.mu.Unlock()
	synctest.Wait()
}

// send gives a request to a replica. The result waits for its server's name, or for the reason of its failure.
func (r *replicas) send(replica string, request alloc.Request) (outcome func() string) {
	if err := request.PrepareForAgent(); err != nil {
		r.t.Fatal(err)
	}
	done := make(chan string, 1)
	go func() {
		if server, err := r.forwarders[replica].Allocate(r.t.Context(), request); err != nil {
			done <- string(alloc.ReasonOf(err))
		} else {
			done <- server.GameServerName
		}
	}()
	return func() string { return <-done }
}

// arrivesAt returns the request that has just reached a replica's allocator.
func (r *replicas) arrivesAt(replica string) arrival {
	r.t.Helper()
	synctest.Wait()
	if len(r.arrivals) != 1 {
		r.t.Fatalf("%d requests have arrived, want one at %s", len(r.arrivals), replica)
	}
	got := <-r.arrivals
	if got.replica != replica {
		r.t.Fatalf("the request arrived at %s, want %s", got.replica, replica)
	}
	return got
}

func want(t *testing.T, outcome func() string, want string) {
	t.Helper()
	if got := outcome(); got != want {
		t.Errorf("the request ended with %s, want %s", got, want)
	}
}

func TestAWaitingRequestOutlivesEveryLeaderOfARollingUpdate(t *testing.T) {
	for name, stay := range map[string]time.Duration{"long terms": time.Minute, "terms just short of the timeout": 10 * time.Second} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r *replicas) {
				began := time.Now()
				outcome := r.send("c", alloc.Request{Wait: 5 * time.Minute})
				id := r.arrivesAt("a").request.ID
				var last arrival
				for _, next := range []string{"b", "a", "c"} {
					time.Sleep(stay)
					r.elect("")
					time.Sleep(3 * time.Second)
					r.elect(next)
					last = r.arrivesAt(next)
					if got := last.request; got.ID != id || id == "" || got.Wait != 5*time.Minute-time.Since(began) {
						t.Errorf("at %s it has the id %q and waits %v; want %q, and what is left of its wait", next, got.ID, got.Wait, id)
					}
				}
				last.answer <- nil
				want(t, outcome, "c")
			})
		})
	}
}

func TestARequestGivesUpWhenNobodyLeadsForTooLong(t *testing.T) {
	simulate(t, func(t *testing.T, r *replicas) {
		r.elect("")
		began := time.Now()
		want(t, r.send("c", alloc.Request{Wait: time.Minute}), "UNAVAILABLE")
		if took := time.Since(began); took < leaderTimeout || took > leaderTimeout+time.Second {
			t.Errorf("it gave up after %v, want %v", took, leaderTimeout)
		}
	})
}

func TestOnlyAConclusiveAnswerEndsTheDoubtOfAnUnansweredTry(t *testing.T) {
	for answer, outcome := range map[alloc.Reason]string{
		alloc.ReasonNoCapacity:       "NO_CAPACITY",
		alloc.ReasonEnded:            "ALLOCATION_ENDED",
		alloc.ReasonOverloaded:       "OUTCOME_UNKNOWN",
		alloc.ReasonDeadlineExceeded: "OUTCOME_UNKNOWN",
	} {
		simulate(t, func(t *testing.T, r *replicas) {
			got := r.send("c", alloc.Request{})
			r.arrivesAt("a")
			r.kill("a")
			r.elect("b")
			r.arrivesAt("b").answer <- answer.Err()
			want(t, got, outcome)
		})
	}
}

func TestAfterAnUnansweredTry(t *testing.T) {
	for name, tc := range map[string]struct {
		state        agonesv1.GameServerState
		multicluster bool
		want         string
	}{
		"a request for a Ready server goes to the next leader":        {agonesv1.StateReady, true, "b"},
		"so does a re-allocation in this cluster, which knows its id": {agonesv1.StateAllocated, false, "b"},
		"a re-allocation that may have left the cluster does not":     {agonesv1.StateAllocated, true, "OUTCOME_UNKNOWN"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r *replicas) {
				outcome := r.send("c", alloc.Request{Spec: allocationv1.GameServerAllocationSpec{
					Selectors:           []allocationv1.GameServerSelector{{GameServerState: tc.state}},
					MultiClusterSetting: allocationv1.MultiClusterSetting{Enabled: tc.multicluster},
				}})
				r.arrivesAt("a")
				r.kill("a")
				r.elect("b")
				if len(r.arrivals) > 0 {
					r.arrivesAt("b").answer <- nil
				}
				want(t, outcome, tc.want)
			})
		})
	}
}

func TestADrainWaitsForRequestsUnderWayAndSendsLaterOnesToTheNextLeader(t *testing.T) {
	simulate(t, func(t *testing.T, r *replicas) {
		first := r.send("a", alloc.Request{})
		underWay := r.arrivesAt("a")
		go func() {
			r.forwarders["a"].Drain(t.Context())
			r.mu.Lock()
			defer r.mu.Unlock()
			r.leader = "b"
			r.changed.Notify()
		}()
		synctest.Wait()
		second := r.send("a", alloc.Request{})
		time.Sleep(time.Second)
		underWay.answer <- nil
		want(t, first, "a")
		r.arrivesAt("b").answer <- nil
		want(t, second, "b")
	})
}

// recorder is a transport that keeps the call, and answers it with a failure.
type recorder struct {
	sent   *replicav1.AllocateRequest
	reason string
}

func (r *recorder) call(_ context.Context, _ string, call *replicav1.AllocateRequest) (*replicav1.AllocateResponse, error) {
	r.sent = call
	return &replicav1.AllocateResponse{Outcome: &replicav1.AllocateResponse_Failure{Failure: &replicav1.Failure{Reason: r.reason}}}, nil
}

func (*recorder) close() {}

func TestTheWireIsThatOfEarlierReleases(t *testing.T) {
	request := alloc.Request{Namespace: "games", ID: "i", Attempt: "a", Wait: 1, ConfirmWithin: 2, ClaimDeadline: 3, DryRun: true}
	request.Spec.Default()
	call := &replicav1.AllocateRequest{
		Proof: []byte("proof"), Namespace: "games", Id: "i", Attempt: "a", DryRun: true,
		Wait: durationpb.New(1), Confirm: durationpb.New(2), ClaimDeadline: durationpb.New(3),
		Spec: []byte(`{"multiClusterSetting":{"policySelector":{}},"selectors":[{"gameServerState":"Ready"}],` +
			`"required":{"gameServerState":"Ready"},"scheduling":"Packed","metadata":{}}`),
	}
	for said, reason := range map[string]alloc.Reason{
		"NO_CAPACITY": alloc.ReasonNoCapacity, "CONTENTION": alloc.ReasonContention, "INVALID": alloc.ReasonInvalid,
		"NOT_LEADER": alloc.ReasonUnavailable, "": alloc.ReasonOutcomeUnknown, "FROM_A_LATER_RELEASE": alloc.ReasonOutcomeUnknown,
	} {
		leader := &recorder{reason: said}
		_, err := newForwarder(nil, leader, Options{Proof: []byte("proof")}).send(t.Context(), "a", request)
		if got := alloc.ReasonOf(err); got != reason {
			t.Errorf("%q is read as %s, want %s", said, got, reason)
		}
		if diff := cmp.Diff(call, leader.sent, protocmp.Transform()); diff != "" {
			t.Fatalf("the call (-want +got):\n%s", diff)
		}
	}
}

func TestTheLeaderServesOnlyValidRequestsFromItsOwnReplicas(t *testing.T) {
	simulate(t, func(t *testing.T, r *replicas) {
		if _, err := r.call(t.Context(), "a", &replicav1.AllocateRequest{Proof: []byte("other"), Spec: []byte(`{}`)}); err == nil {
			t.Error("it accepted another key's proof")
		}
		reply, err := r.call(t.Context(), "a", &replicav1.AllocateRequest{Proof: []byte("proof"), Spec: []byte(`{"scheduling":"Odd"}`)})
		if reply.GetFailure().GetReason() != "INVALID" {
			t.Errorf("an invalid request got %v, %v", reply, err)
		}
	})
}
