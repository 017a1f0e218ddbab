package matches

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/allocatortest"
	"github.com/regatta-dev/regatta/agent/internal/matches/backlog"
	"github.com/regatta-dev/regatta/agent/internal/matchlog"
	"github.com/regatta-dev/regatta/agent/internal/segments/segmentstest"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/wait"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// prompt is how soon a hub that keeps up has each record.
const prompt = gather + batchPause

// world is a cluster, its leading agent and a hub, on a simulated clock.
type world struct {
	allocatortest.Cluster
	*Recorder

	hub     hub
	events  events
	storage segmentstest.Memory
	limit   backlog.Size
	// kill ends the leader at once.
	kill func()
}

// simulate runs a test in a world with so many Ready servers, named gs-0 and on.
func simulate(t *testing.T, servers int, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(servers, backlog.MaxRecords)
		defer func() { w.kill() }()
		pass(0) // so that the test does not race the leader's start
		test(t, w)
	})
}

func newWorld(servers, room int) *world {
	w := &world{limit: backlog.Size{Records: room, Bytes: backlog.MaxBytes}}
	w.hub.clear()
	for i := range servers {
		w.Add(fmt.Sprint("gs-", i), "arena")
	}
	w.lead(w.follow())
	return w
}

// replica is a recorder with its own connection to the cluster.
type replica struct {
	*Recorder

	conn *allocatortest.Conn
}

func (w *world) follow() replica {
	conn := w.Connect()
	return replica{New(Options{
		Store: store{conn, &w.Cluster}, Events: &w.events, Log: slog.New(slog.DiscardHandler),
		Hub: &w.hub, Backlog: backlog.New(w.limit), Storage: &w.storage,
	}), conn}
}

func (w *world) lead(r replica) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = r.Start(ctx) })
	w.Recorder, w.kill = r.Recorder, func() {
		r.conn.Cut()
		cancel()
		running.Wait()
	}
	<-r.ready
}

func (w *world) restart() {
	w.kill()
	w.lead(w.follow())
}

// allocate begins a match, and returns its id.
func (w *world) allocate(name, requestID string, players ...string) (id string) {
	w.Edit(name, func(gs *agonesv1.GameServer) {
		gs.MarkAllocated(time.Now())
		matchlog.Begin(gs, request(requestID, players...))
		id = matchlog.RunningID(gs)
	})
	return id
}

func request(id string, players ...string) matchlog.Request {
	r := matchlog.Request{Origin: hubv1.Match_HUB, ID: id}
	for _, player := range players {
		r.Players = append(r.Players, alloc.Player{ID: player})
	}
	return r
}

func (w *world) finish(name string) {
	w.Edit(name, func(gs *agonesv1.GameServer) {
		matchlog.Release(gs, matchlog.End{Cause: hubv1.End_FINISHED}, time.Now())
		gs.MarkReady()
	})
}

func (w *world) fail(name string, cause hubv1.End_Cause) {
	w.Edit(name, func(gs *agonesv1.GameServer) {
		matchlog.Stop(gs, matchlog.End{Cause: cause}, time.Now())
		gs.MarkUnhealthy(agonesv1.Reason{}, time.Now())
	})
}

// delete removes a server as its controller does, and returns how long the finalizer stayed.
func (w *world) delete(name string) time.Duration {
	start := time.Now()
	w.Edit(name, func(gs *agonesv1.GameServer) { gs.DeletionTimestamp = new(metav1.Now()) })
	for w.Hold(w.Get(name)) {
		time.Sleep(10 * time.Millisecond)
	}
	w.Edit(name, nil)
	return time.Since(start)
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// events has the message of each.
type events []string

func (e *events) Normal(_ runtime.Object, _, message string) { *e = append(*e, message) }

// store is a Store on the simulated cluster.
type store struct {
	*allocatortest.Conn

	cluster *allocatortest.Cluster
}

func (s store) Get(key types.NamespacedName) (*agonesv1.GameServer, bool) {
	gs := s.cluster.Get(key.Name)
	return gs, gs != nil
}

// CatchUp has nothing to read, but fails once the connection is cut.
func (s store) CatchUp(ctx context.Context) error {
	_, err := s.Refresh(ctx, types.NamespacedName{})
	return client.IgnoreNotFound(err)
}

func (s store) Mutate(ctx context.Context, key types.NamespacedName, _ types.UID, change func(*agonesv1.GameServer) error) (*agonesv1.GameServer, error) {
	for {
		seen, err := s.Refresh(ctx, key)
		if err != nil {
			return nil, err
		}
		want := seen.DeepCopy()
		if err := change(want); err != nil || want.Status.State == seen.Status.State {
			return seen, err
		}
		if stored, err := s.Update(ctx, seen, want); !apierrors.IsConflict(err) {
			return stored, err
		}
	}
}

// hub keeps a history by the rules of uplinkv1.Record.
type hub struct {
	mu        sync.Mutex
	away      bool
	replaced  wait.Broadcast
	failure   error  // of every call
	refused   string // the id of a record that is invalid
	noHistory bool

	history  map[string]*uplinkv1.Record
	drops    map[string]int64
	received int
	// offered is the number of records in each call.
	offered []int
}

func (h *hub) clear() {
	h.set(func() { h.history, h.drops = map[string]*uplinkv1.Record{}, map[string]int64{} })
}

func (h *hub) set(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
}

func (h *hub) setAway(away bool) {
	h.set(func() {
		h.away = away
		h.replaced.Notify() // under the lock, or a caller in between would see two connections
	})
}

func (h *hub) Connected() (bool, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !h.away, h.replaced.Changed()
}

// trouble needs the lock.
func (h *hub) trouble() error {
	if h.away {
		return status.Error(codes.Unavailable, "away")
	}
	return h.failure
}

func (h *hub) StoreRecords(_ context.Context, request *uplinkv1.StoreRecordsRequest) (*uplinkv1.StoreRecordsResponse, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	records := request.GetRecords()
	h.offered = append(h.offered, len(records))
	if err := h.trouble(); err != nil {
		return nil, err
	}
	if len(records) > 500 || proto.Size(request) > 1<<20 {
		panic("the batch is over the limits")
	}
	if h.refused != "" && slices.ContainsFunc(records, func(r *uplinkv1.Record) bool { return backlog.IDOf(r) == h.refused }) {
		return nil, status.Error(codes.InvalidArgument, "refused")
	}
	h.received += len(records)
	for _, record := range records {
		h.store(proto.CloneOf(record))
	}
	return &uplinkv1.StoreRecordsResponse{}, nil
}

func (h *hub) store(record *uplinkv1.Record) {
	id := backlog.IDOf(record)
	switch known := backlog.EndOf(h.history[id]); {
	case record.GetDropped() != nil:
		h.drops[id] = max(h.drops[id], record.GetDropped().GetCount())
	case record.GetLost() != nil:
		if m := h.history[record.GetLost().GetMatchId()].GetMatch(); m.GetState() == hubv1.Match_RUNNING {
			m.State, m.End = hubv1.Match_ENDED, &hubv1.End{Cause: hubv1.End_UNKNOWN}
		}
	case known == nil, backlog.EndOf(record) != nil && known.GetCause() == hubv1.End_UNKNOWN:
		h.history[id] = record
	case backlog.EndOf(record) != nil && known.ExitCode == nil:
		known.ExitCode, known.LogTail = backlog.EndOf(record).ExitCode, backlog.EndOf(record).GetLogTail()
	}
}

func (h *hub) ListRunning(_ context.Context, request *uplinkv1.ListRunningRequest) (*uplinkv1.ListRunningResponse, error) {
	const pageSize = 2
	h.mu.Lock()
	defer h.mu.Unlock()
	page := &uplinkv1.ListRunningResponse{NoHistory: h.noHistory}
	for _, id := range slices.Sorted(maps.Keys(h.history)) {
		if id > request.GetAfter() && len(page.MatchIds) < pageSize && h.history[id].GetMatch().GetState() == hubv1.Match_RUNNING {
			page.MatchIds = append(page.MatchIds, id)
		}
	}
	return page, h.trouble()
}

func (h *hub) record(id string) (record *uplinkv1.Record) {
	h.set(func() { record = proto.CloneOf(h.history[id]) })
	return record
}

// says returns what the history says of each id: its cause, RUNNING or none.
func (h *hub) says(ids ...string) string {
	var words []string
	for _, id := range ids {
		switch record := h.record(id); {
		case record == nil:
			words = append(words, "none")
		case backlog.EndOf(record) == nil:
			words = append(words, "RUNNING")
		default:
			words = append(words, backlog.EndOf(record).GetCause().String())
		}
	}
	return strings.Join(words, " ")
}

func (h *hub) dropped() (sum int64) {
	h.set(func() {
		for _, count := range h.drops {
			sum += count
		}
	})
	return sum
}

func (h *hub) counts() (calls, received int) {
	h.set(func() { calls, received = len(h.offered), h.received })
	return calls, received
}

func (w *world) expect(t *testing.T, want string, ids ...string) {
	t.Helper()
	if got := w.hub.says(ids...); got != want {
		t.Errorf("the history says %q, want %q", got, want)
	}
}
