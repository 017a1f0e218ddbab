// Package uplink is the agent's connection to the hub. It reports counts, and
// carries out the allocations and placements that come back. Nothing else in
// the agent waits for it: a cluster without its hub works on.
package uplink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/url"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/regatta-dev/regatta/agent/internal/allocator"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/tracing"
	"github.com/regatta-dev/regatta/internal/wait"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// Placements is the part of the agent that holds what the hub has placed.
type Placements interface {
	// Receive must not block.
	Receive(*uplinkv1.Placement)
	// Statuses returns every status, once it knows them.
	Statuses() (all []*uplinkv1.PlacementStatus, synced bool)
	// Changed holds a value when Statuses may have changed.
	Changed() <-chan struct{}
}

// Options are a Link's settings and parts.
type Options struct {
	// Hubs are tried in turn, each as host:port.
	Hubs []string
	// Cluster, if set, must be the name that the credential is for.
	Cluster string
	// JoinTokenFile is read whenever the cluster needs to enrol.
	JoinTokenFile string
	Given         Given
	// PingEndpoints are published through the hub, as URLs.
	PingEndpoints []string
	Version       string

	// Kube reads past any cache. Secret is where the credential is kept.
	Kube   client.Client
	Secret client.ObjectKey

	Tally     *Tally
	Allocator *allocator.Allocator
	// Timed is the Allocator behind its metrics.
	Timed      alloc.Service
	Placements Placements
	// Demand is given the requests that wait at the hub, by Fleet.
	Demand func(map[types.NamespacedName]int32)
	Tracer *tracing.Tracer
	Log    *slog.Logger
}

// Link keeps one stream to a hub.
type Link struct {
	opts        Options
	hello       *uplinkv1.Hello
	keeper      *keeper
	forwarder   forwarder
	allocations wait.InFlight
}

// New checks the settings. It contacts nothing.
func New(opts Options) (*Link, error) {
	for _, hub := range opts.Hubs {
		if host, port, err := net.SplitHostPort(hub); err != nil || host == "" || port == "" {
			return nil, fmt.Errorf("the hub's address %q is not HOST:PORT", hub)
		}
	}
	if given := opts.Given; given != (Given{}) && (given.Dir == "" || given.CAFile == "" || opts.Cluster == "") {
		return nil, errors.New("--hub-tls-dir, --hub-ca-file and --cluster-name go together")
	}
	l := &Link{opts: opts, hello: &uplinkv1.Hello{AgentVersion: opts.Version}}
	for _, endpoint := range opts.PingEndpoints {
		u, err := url.Parse(endpoint)
		if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https" && (u.Scheme != "udp" || u.Port() == "")) {
			return nil, fmt.Errorf("the ping endpoint %q is not udp://HOST:PORT, http://HOST or https://HOST", endpoint)
		}
		l.hello.PingEndpoints = append(l.hello.PingEndpoints, &hubv1.PingEndpoint{Url: endpoint})
	}
	l.keeper = &keeper{
		kube: opts.Kube, name: opts.Secret, cluster: opts.Cluster, tokenFile: opts.JoinTokenFile,
		given: opts.Given, forwarder: &l.forwarder, log: opts.Log,
	}
	return l, nil
}

// Start connects, and connects again, until ctx ends. Only the leader runs it.
func (l *Link) Start(ctx context.Context) error {
	defer l.forwarder.close()
	var complaint string
	retries := backoff{hubs: len(l.opts.Hubs)}
	// A random start spreads the agents over the hub's replicas.
	for turn := rand.IntN(len(l.opts.Hubs)); l.awaitParts(ctx); turn++ {
		hub := l.opts.Hubs[turn%len(l.opts.Hubs)]
		started := time.Now()
		accepted, err := l.connect(ctx, hub)
		if ctx.Err() != nil {
			break
		}
		if accepted && time.Since(started) > lastRetry {
			retries.failures = 0
		}
		if accepted || err.Error() != complaint {
			complaint = err.Error()
			l.opts.Log.Warn("no link to the hub; the cluster works on alone", "hub", hub, "error", err)
		}
		sleep(ctx, retries.next(rand.Float64()))
	}
	return nil
}

// awaitParts holds back the first snapshot until it would be whole: the hub
// takes what a snapshot leaves out as gone.
func (l *Link) awaitParts(ctx context.Context) bool {
	for ctx.Err() == nil {
		if _, synced := l.opts.Placements.Statuses(); synced && l.opts.Tally.synced() && l.opts.Allocator.Check() == nil {
			return true
		}
		sleep(ctx, 20*time.Millisecond)
	}
	return false
}

// connect runs one stream to its end, and reports whether the hub accepted it.
func (l *Link) connect(ctx context.Context, hub string) (accepted bool, err error) {
	cred, err := l.keeper.obtain(ctx, hub)
	if err != nil {
		return false, err
	}
	conn, err := dial(hub, cred.tls())
	if err != nil {
		return false, err
	}
	defer conn.Close()
	ctx, end := context.WithCancelCause(ctx)
	s := newSession(l, func() {
		l.forwarder.use(hub, cred)
		l.opts.Log.Info("connected to the hub", "hub", hub, "cluster", cred.cluster())
	})

	var parts sync.WaitGroup
	parts.Go(func() { end(l.watchAPIServer(ctx)) })
	parts.Go(func() { l.keeper.keepFresh(ctx, hub, cred, func(fresh *credential) { l.forwarder.use(hub, fresh) }) })
	end(s.run(ctx, conn))
	parts.Wait()

	l.opts.Demand(nil)
	l.forwarder.use("", nil)
	err = context.Cause(ctx)
	l.keeper.refused = !s.accepted && isRefusal(err)
	return s.accepted, err
}

// watchAPIServer returns once the API server is lost: counts that can no longer
// change must not go on looking fresh. A change that comes from the API server
// is as good as a probe, which in a burst would queue behind the agent's writes.
func (l *Link) watchAPIServer(ctx context.Context) error {
	const probeAfter, retryAfter, lostAfter = time.Second, 200 * time.Millisecond, 3 * time.Second
	var err error
	for heard := time.Now(); ctx.Err() == nil; {
		if changed := l.opts.Tally.lastChange(); changed.After(heard) {
			heard = changed
		}
		switch quiet := time.Since(heard); {
		case quiet < probeAfter:
			sleep(ctx, probeAfter-quiet)
		case quiet >= lostAfter && err != nil:
			return fmt.Errorf("the API server does not answer: %w", err)
		default:
			probing, cancel := context.WithTimeout(ctx, max(lostAfter-quiet, probeAfter))
			if _, err = l.keeper.read(probing); err == nil {
				heard = time.Now()
			} else {
				sleep(probing, retryAfter)
			}
			cancel()
		}
	}
	return ctx.Err()
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
