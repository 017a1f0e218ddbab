// Package matches is the leading agent's side of matches. It answers the hub's calls
// about them, delivers their starts and ends to the history, and logs each end.
//
// The store's changes pass through an inbox (inbox.go) to an index (index.go, update.go), which answers
// the calls (calls.go) and puts each end in the backlog (package backlog). A courier
// (courier.go) delivers that, and what else the history is owed (owed.go). Before a
// replica leads, its witness (witness.go) keeps the ends that the servers forget.
package matches

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/matches/backlog"
	"github.com/regatta-dev/regatta/agent/internal/matchlog"
	"github.com/regatta-dev/regatta/agent/internal/segments"
	"github.com/regatta-dev/regatta/agent/internal/servers"
	"github.com/regatta-dev/regatta/internal/wait"
)

const (
	// MaxHold is how long a deleted server's finalizer waits for its end to be delivered or saved.
	MaxHold = 2 * time.Second
	// gather is how long changes collect in the inbox while nothing asks for them.
	gather = 20 * time.Millisecond
	// sweepPeriod is how often the index forgets the servers that have gone.
	sweepPeriod = time.Second
	// drainGrace is how long a leader that is stopping waits for the hub, before it saves its backlog.
	drainGrace = 300 * time.Millisecond
)

// Store is the part of servers.Store that a Recorder uses.
type Store interface {
	Subscribe(notify func(old, latest *agonesv1.GameServer))
	Get(types.NamespacedName) (*agonesv1.GameServer, bool)
	CatchUp(context.Context) error
	Mutate(ctx context.Context, key types.NamespacedName, uid types.UID, change func(*agonesv1.GameServer) error) (*agonesv1.GameServer, error)
}

// Events records events without blocking.
type Events interface {
	Normal(about runtime.Object, reason, message string)
}

// Options are a Recorder's parts.
type Options struct {
	Store  Store
	Events Events
	Log    *slog.Logger

	// Without a Backlog, a recorder needs neither of the others, and only logs.
	// It must be empty. Storage keeps its copy for the next leader.
	Backlog *backlog.Backlog
	Storage segments.Storage
	Hub     Hub
}

// Recorder follows the matches of one cluster, for one term.
type Recorder struct {
	opts    Options
	builds  *builds
	witness *witness
	inbox   *inbox
	index   *index
	saver   *backlog.Saver
	// ready is closed once the index has every server, and the backlog what the last leader saved. Without a backlog it never is.
	ready chan struct{}
}

// New returns a recorder that only watches, until Start.
func New(o Options) *Recorder {
	r := &Recorder{
		opts: o, builds: newBuilds(), witness: &witness{}, inbox: newInbox(),
		saver: backlog.NewSaver(o.Backlog, o.Storage, o.Log), ready: make(chan struct{}),
	}
	r.index = newIndex(r.inbox, r.builds, o.Backlog)
	if o.Backlog != nil {
		o.Store.Subscribe(r.witness.observe)
	}
	return r
}

// Start records until ctx ends. Call it once, on becoming the leader, when the store has caught up.
func (r *Recorder) Start(ctx context.Context) error {
	r.opts.Store.Subscribe(r.observeServer)
	defer r.inbox.close()
	if r.opts.Backlog == nil {
		r.follow(ctx)
		return nil
	}
	// Only now: the end of a server that the store does not have was saved before it went.
	r.saver.Load(ctx)
	r.index.adopt(r.witness.dismiss(time.Now()))
	close(r.ready)

	var parts sync.WaitGroup
	parts.Go(func() { r.saver.Run(ctx) })
	parts.Go(func() { newCourier(r).run(ctx) })
	parts.Go(func() { r.reportDrops(ctx) })
	r.follow(ctx)
	parts.Wait()
	return nil
}

// observeServer runs under the store's lock, on the way to an allocation's reply.
func (r *Recorder) observeServer(old, latest *agonesv1.GameServer) {
	switch {
	case !hasRecord(old) && !hasRecord(latest):
	case latest == nil:
		r.inbox.addRemoval(old)
	default:
		r.post(change{server: latest, first: old == nil})
	}
}

// observePod passes on the exit of a game, which may come after the end that its server records.
func (r *Recorder) observePod(old, latest *corev1.Pod) {
	pod := cmp.Or(latest, old)
	owner := metav1.GetControllerOfNoCopy(cmp.Or(old, latest))
	gone := latest == nil || metav1.GetControllerOfNoCopy(latest) == nil // an orphan tells no more of its server
	if owner != nil && (gone || slices.ContainsFunc(pod.Status.ContainerStatuses, hasExited)) {
		r.post(change{pod: pod, podOf: owner.UID, podGone: gone})
	}
}

func hasExited(c corev1.ContainerStatus) bool {
	return c.State.Terminated != nil || c.LastTerminationState.Terminated != nil
}

// post slows its caller only if the index has fallen far behind.
func (r *Recorder) post(c change) {
	if full := r.inbox.add(c); full {
		r.index.catchUp()
	}
}

// follow keeps the index current until ctx ends.
func (r *Recorder) follow(ctx context.Context) {
	sweep := time.NewTicker(sweepPeriod)
	defer sweep.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-sweep.C:
			r.index.sweep()
		case <-r.inbox.filled:
			r.settle()
			r.logEnds(ctx)
			wait.Sleep(ctx, gather)
		}
	}
}

// settle empties the inbox, removals included. After a restore of the cluster's etcd the
// store drops every server and lists it again, so a removal counts only if it still holds.
func (r *Recorder) settle() {
	for _, gone := range r.inbox.takeRemovals() {
		if gs, ok := r.opts.Store.Get(servers.Key(gone)); ok && gs.UID == gone.UID {
			r.index.replace(gone, gs)
		} else {
			r.index.remove(gone)
		}
	}
	r.index.catchUp()
}

func (r *Recorder) logEnds(ctx context.Context) {
	for _, record := range r.index.takeUnlogged() {
		if m := record.GetMatch(); m != nil {
			matchlog.LogEnd(ctx, r.opts.Log, m)
		} else {
			matchlog.LogFailure(ctx, r.opts.Log, record.GetFailure())
		}
	}
}

func (r *Recorder) reportDrops(ctx context.Context) {
	for reported := int64(0); wait.Sleep(ctx, time.Minute); {
		if pending, dropped := r.opts.Backlog.Stats(); dropped > reported {
			r.opts.Log.WarnContext(ctx, "dropped records of ended matches and failed servers, which the history will lack",
				"dropped", dropped-reported, "backlog", pending.Records)
			reported = dropped
		}
	}
}

func (r *Recorder) isReady() bool {
	select {
	case <-r.ready:
		return true
	default:
		return false
	}
}

// Hold reports whether a deleted server must stay a moment longer, because only it and this process know
// of an end. It says so for MaxHold at most, which a new leader counts from when it has read the saved backlog.
func (r *Recorder) Hold(gs *agonesv1.GameServer) bool {
	return r.opts.Backlog != nil && hasRecord(gs) && (!r.isReady() || r.index.hold(gs.UID))
}

// Drain returns once every end so far is delivered or saved, or ctx has ended.
func (r *Recorder) Drain(ctx context.Context) {
	if !r.isReady() {
		return
	}
	r.settle()
	last := r.opts.Backlog.Last()
	hurry := time.AfterFunc(drainGrace, func() { r.saver.Hurry(last) })
	defer hurry.Stop()
	for ctx.Err() == nil && !r.opts.Backlog.Safe(last) {
		wait.Sleep(ctx, gather)
	}
}

// hasRecord reports, at the cost of a few lookups, whether a server may tell of a match or a failure. It may be nil.
func hasRecord(gs *agonesv1.GameServer) bool {
	return gs != nil && (gs.Status.State == agonesv1.StateAllocated || gs.Annotations[agonesv1.AnnotationMatchEnds] != "" ||
		gs.Annotations[agonesv1.AnnotationMatchStart] != "" || gs.Annotations[agonesv1.AnnotationFailure] != "")
}
