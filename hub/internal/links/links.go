// Package links holds the agents' streams. It feeds the view with what comes
// up them, and carries calls, placements and demand down.
//
// An agent keeps one stream, to any one replica, which relays it to each of the
// others. A relay speaks the agent's own protocol, so a link is the same thing
// whichever replica holds the stream, and so are its counts, clock and silence.
package links

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/internal/tracing"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// The failures of a call.
var (
	// ErrNotSent says that the call certainly had no effect.
	ErrNotSent = errors.New("the cluster is silent")
	// ErrNoAnswer says that the call may have taken effect, or may yet.
	ErrNoAnswer = errors.New("the cluster did not answer")
)

// Options are the parts of Links.
type Options struct {
	View *view.View
	// SilentAfter is how long a cluster may send nothing before it counts as silent,
	// beyond its link's Allowance.
	SilentAfter time.Duration
	// Replicated says that an agent has other replicas to turn to.
	Replicated bool
	Tracer     *tracing.Tracer
	Log        *slog.Logger
}

// Links is every agent that is connected to this hub, at any replica.
type Links struct {
	opts     Options
	answered *answeredQueues
	watching sync.WaitGroup

	mu    sync.RWMutex
	links map[string]*link
	// changed is closed, and replaced, when links changes.
	changed chan struct{}
	// epoch is the highest that any stream has had.
	epoch             int64
	admitting, closed bool
}

// New returns Links with no streams. If they are Replicated, they take relays
// at once, and agents only after Admit.
func New(opts Options) *Links {
	return &Links{
		opts: opts, answered: newAnsweredQueues(), admitting: !opts.Replicated,
		links: map[string]*link{}, changed: make(chan struct{}),
	}
}

// Call sends a call, whose id and deadline it sets from ctx, and waits for the
// result. If patience is not 0, it gives up once the cluster has said nothing
// at all for that long, beyond its link's Allowance. Every error is ErrNotSent
// or ErrNoAnswer.
//
// A call follows its cluster to a new stream, as every call is safe to repeat.
func (l *Links) Call(ctx context.Context, cluster string, call *uplinkv1.Call, patience time.Duration) (*uplinkv1.Result, error) {
	failure := ErrNotSent
	for k := l.find(cluster); k != nil; {
		result, err := k.call(ctx, call, patience)
		if err == nil {
			if errors.Is(failure, ErrNoAnswer) && speaksOnlyForItself(result) {
				break
			}
			return result, nil
		}
		if errors.Is(err, ErrNoAnswer) {
			failure = err
		}
		next := l.find(cluster)
		if next == k {
			break
		}
		k, call = next, proto.CloneOf(call) // the old stream may still be reading it
	}
	return nil, failure
}

// speaksOnlyForItself holds for "nothing was written", which an earlier sending may belie.
func speaksOnlyForItself(result *uplinkv1.Result) bool {
	return result.GetOutcome() == uplinkv1.Result_NO_CAPACITY || result.GetOutcome() == uplinkv1.Result_OVERLOADED
}

// Up reports whether a call to the cluster would be sent.
func (l *Links) Up(cluster string) bool {
	k := l.find(cluster)
	return k != nil && k.heard(l.opts.SilentAfter)
}

// Allowance is how much longer a cluster is waited for because of the length of its link.
func (l *Links) Allowance(cluster string) time.Duration {
	if k := l.find(cluster); k != nil {
		return k.allowance()
	}
	return 0
}

// Held returns the clusters that are up on streams which this replica holds.
func (l *Links) Held() []string {
	var names []string
	held, _ := l.held()
	for _, k := range held {
		if k.heard(l.opts.SilentAfter) {
			names = append(names, k.cluster)
		}
	}
	return names
}

// Place queues a placement in place of any unsent one for the same fleet. It
// never blocks, and reports whether the cluster is up.
func (l *Links) Place(cluster string, placement *uplinkv1.Placement) bool {
	k := l.find(cluster)
	return k != nil && k.place(placement)
}

// SetDemand tells each cluster of the requests that wait for it at this
// replica, where that has changed. A cluster that is left out has none.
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

// held returns the links to agents themselves, and a channel that is closed
// when any link comes or goes.
func (l *Links) held() ([]*link, <-chan struct{}) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	var held []*link
	for _, k := range l.links {
		if !k.relayed {
			held = append(held, k)
		}
	}
	return held, l.changed
}
