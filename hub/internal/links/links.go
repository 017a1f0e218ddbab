// Package links holds the agents' streams. It feeds the view with what comes
// up them, and carries calls, placements and demand down.
package links

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/hub/internal/view"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// The failures of a call.
var (
	// ErrNotSent says that the call certainly had no effect.
	ErrNotSent = errors.New("the cluster is silent")
	// ErrNoAnswer says that the call may have taken effect, or may yet.
	ErrNoAnswer = errors.New("the cluster did not answer")
)

var errStopping = errors.New("the hub is stopping")

// Links is every agent that is connected to this hub.
type Links struct {
	view        *view.View
	silentAfter time.Duration
	log         *slog.Logger

	mu     sync.RWMutex
	links  map[string]*link
	closed bool
}

// New returns Links that count a cluster as silent after silentAfter without a message.
func New(v *view.View, silentAfter time.Duration, log *slog.Logger) *Links {
	return &Links{view: v, silentAfter: silentAfter, log: log, links: map[string]*link{}}
}

// Serve runs a cluster's stream until it breaks, a newer one replaces it, or
// revoked, which is asked every second, returns an error.
func (l *Links) Serve(cluster string, stream uplinkv1.Uplink_ConnectServer, revoked func() error) error {
	snapshot, err := stream.Recv()
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	k := newLink(stream, end)
	if err := k.admit(snapshot); err != nil {
		return err
	}
	if err := revoked(); err != nil {
		return err
	}
	if err := l.attach(cluster, k, snapshot); err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	defer l.detach(cluster, k)
	l.log.Info("cluster connected", "cluster", cluster, "agentVersion", snapshot.GetHello().GetAgentVersion())

	// Returning cancels the stream, which ends both goroutines.
	go func() { end(k.receive()) }()
	go func() { end(k.send(ctx)) }()
	k.watch(ctx, l.silentAfter, revoked)

	cause := context.Cause(ctx)
	l.log.Info("cluster disconnected", "cluster", cluster, "cause", cause.Error())
	if _, isStatus := status.FromError(cause); isStatus {
		return cause
	}
	return status.Error(codes.Unavailable, cause.Error())
}

// Close ends every stream and refuses new ones.
func (l *Links) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	for _, k := range l.links {
		k.end(errStopping)
	}
}

// Call sends a call, whose id and deadline it sets from ctx, and waits for the
// result. If patience is not 0, it gives up once the cluster has said nothing
// at all for that long. Every error is ErrNotSent or ErrNoAnswer.
func (l *Links) Call(ctx context.Context, cluster string, call *uplinkv1.Call, patience time.Duration) (*uplinkv1.Result, error) {
	k := l.find(cluster)
	if k == nil {
		return nil, ErrNotSent
	}
	return k.call(ctx, call, patience)
}

// Up reports whether a call to the cluster would be sent.
func (l *Links) Up(cluster string) bool {
	k := l.find(cluster)
	return k != nil && k.quiet() < l.silentAfter
}

// Place queues a placement in place of any unsent one for the same fleet. It
// never blocks, and reports whether the cluster is up.
func (l *Links) Place(cluster string, placement *uplinkv1.Placement) bool {
	k := l.find(cluster)
	return k != nil && k.place(placement)
}

// SetDemand tells each cluster of the requests that wait for it, where that
// has changed. A cluster that is left out has none.
func (l *Links) SetDemand(byCluster map[string]map[view.Key]int32) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for cluster, k := range l.links {
		k.setDemand(byCluster[cluster])
	}
}

func (l *Links) find(cluster string) *link {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.links[cluster]
}

// attach holds the lock throughout, so that the view and the map agree on
// which of two streams is the newer.
func (l *Links) attach(cluster string, k *link, snapshot *uplinkv1.AgentMessage) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return errStopping
	}
	k.session = l.view.Begin(cluster, snapshot, k.end)
	l.links[cluster] = k
	return nil
}

func (l *Links) detach(cluster string, k *link) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.links[cluster] == k {
		delete(l.links, cluster)
	}
	k.session.End()
	k.close()
}
