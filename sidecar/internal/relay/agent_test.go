package relay

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sdkpb "github.com/regatta-dev/regatta/proto/agones/sdk"
	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
	"github.com/regatta-dev/regatta/sidecar/internal/change"
)

// puppet is an agent whose every move the test makes. It is its own stream.
type puppet struct {
	t        *testing.T
	requests chan *sidecarv1.ConnectRequest
	replies  chan reply
	ctx      context.Context // of the current stream

	mu sync.Mutex
	// away refuses connections, and dials counts them.
	away  bool
	dials int
}

type reply struct {
	update *sidecarv1.Update
	err    error
}

func (p *puppet) Token() (string, error) { return "token", nil }

func (p *puppet) Connect(ctx context.Context) (Stream, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dials++; p.away {
		return nil, status.Error(codes.Unavailable, "refused")
	}
	p.ctx = ctx
	return p, nil
}

func (p *puppet) Send(request *sidecarv1.ConnectRequest) error {
	p.requests <- request
	return nil
}

func (p *puppet) Recv() (*sidecarv1.Update, error) {
	select {
	case r := <-p.replies:
		return r.update, r.err
	case <-p.ctx.Done():
		return nil, p.ctx.Err()
	}
}

// accept takes the next connection and greets it.
func (p *puppet) accept(greeting *sidecarv1.Update) *sidecarv1.Hello {
	p.mu.Lock()
	p.away = false
	p.mu.Unlock()
	hello := p.next().GetHello()
	if hello == nil {
		p.t.Fatal("the stream did not start with a Hello")
	}
	p.send(greeting)
	return hello
}

func (p *puppet) next() *sidecarv1.ConnectRequest {
	p.t.Helper()
	select {
	case request := <-p.requests:
		return request
	case <-time.After(time.Hour):
		p.t.Fatal("the relay sent nothing")
		return nil
	}
}

func (p *puppet) send(update *sidecarv1.Update) {
	p.replies <- reply{update: update}
	synctest.Wait()
}

// drop ends the stream and stays away until the next accept.
func (p *puppet) drop(code codes.Code) {
	p.mu.Lock()
	p.away = true
	p.mu.Unlock()
	p.replies <- reply{err: status.Error(code, "dropped")}
	synctest.Wait()
}

// expect takes the next batch, and returns its last sequence.
func (p *puppet) expect(want string) uint64 {
	p.t.Helper()
	calls := p.next().GetBatch().GetCalls()
	var kinds []string
	for _, call := range calls {
		message := call.ProtoReflect()
		kinds = append(kinds, string(message.WhichOneof(message.Descriptor().Oneofs().Get(0)).Name()))
	}
	if got := fmt.Sprint(kinds); got != want {
		p.t.Fatalf("batch = %s, want %s", got, want)
	}
	return calls[len(calls)-1].GetSequence()
}

func (p *puppet) expectSilence() {
	p.t.Helper()
	time.Sleep(time.Minute)
	if len(p.requests) > 0 {
		p.t.Fatalf("the relay sent %v", <-p.requests)
	}
}

const writeDelay = 500 * time.Millisecond

// start runs a relay whose agent is away. crash stops it with no flush.
func start(t *testing.T, stateDir string) (r *Relay, agent *puppet, crash func()) {
	agent = &puppet{t: t, away: true, requests: make(chan *sidecarv1.ConnectRequest, 10), replies: make(chan reply)}
	r = New(Config{StateDir: stateDir, WriteDelay: writeDelay, GameStarted: func() {}}, slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithCancel(t.Context())
	go r.Run(ctx, agent)
	return r, agent, func() {
		cancel()
		time.Sleep(time.Second)
	}
}

// stored is an Update of a server whose counter "rooms" has the count.
func stored(state string, rooms int64, acknowledged uint64) *sidecarv1.Update {
	return &sidecarv1.Update{Acknowledged: acknowledged, Ticket: "ticket", GameServer: &sdkpb.GameServer{Status: &sdkpb.GameServer_Status{
		State:    state,
		Counters: map[string]*sdkpb.GameServer_Status_CounterStatus{"rooms": {Count: rooms, Capacity: 100}},
	}}}
}

func submit(t *testing.T, r *Relay, calls ...*sidecarv1.Call) {
	t.Helper()
	for _, call := range calls {
		if _, err := r.Submit(t.Context(), call); err != nil {
			t.Fatalf("submit %v: %v", call, err)
		}
	}
}

func submitInBackground(t *testing.T, r *Relay, call *sidecarv1.Call) <-chan error {
	outcome := make(chan error, 1)
	go func() {
		_, err := r.Submit(t.Context(), call)
		outcome <- err
	}()
	synctest.Wait()
	return outcome
}

func checkRooms(t *testing.T, r *Relay, want int64) {
	t.Helper()
	view, err := r.View(t.Context())
	if got := rooms(view); err != nil || got != want {
		t.Errorf("the game reads %d rooms, %v; want %d", got, err, want)
	}
}

func rooms(view change.View) int64 { return view.Server.GetStatus().GetCounters()["rooms"].GetCount() }

func addRoom() *sidecarv1.Call {
	return &sidecarv1.Call{Change: &sidecarv1.Call_Counter{Counter: &sidecarv1.CounterChange{Name: "rooms", Difference: 1}}}
}

func annotate(value string) *sidecarv1.Call {
	return &sidecarv1.Call{Change: &sidecarv1.Call_Annotation{Annotation: &sdkpb.KeyValue{Key: "note", Value: value}}}
}

func ready() *sidecarv1.Call {
	return &sidecarv1.Call{Change: &sidecarv1.Call_Ready{Ready: &sidecarv1.Ready{}}}
}

func allocate() *sidecarv1.Call {
	return &sidecarv1.Call{Change: &sidecarv1.Call_Allocate{Allocate: &sidecarv1.Allocate{}}}
}

func shutdown() *sidecarv1.Call {
	return &sidecarv1.Call{Change: &sidecarv1.Call_Shutdown{Shutdown: &sidecarv1.Shutdown{}}}
}
