package multicluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/tracing"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
)

const (
	// callTimeout bounds one call to an endpoint.
	callTimeout = 10 * time.Second
	// connectWait is how long requests wait for a new connection. It goes on connecting without them.
	connectWait = 2 * time.Second
	// restAfterSilence is how long an endpoint that let a call time out is left alone.
	restAfterSilence = 10 * time.Second
	// fairChance is the least time in which a call must go unanswered for that to count as silence.
	fairChance = 500 * time.Millisecond
	idleLife   = 10 * time.Minute
)

var (
	// errNotSent is in the error of every call that did not leave this process.
	errNotSent      = fmt.Errorf("%w: the endpoint was not asked", alloc.ReasonUnavailable.Err())
	errNoConnection = fmt.Errorf("%w: it cannot be reached, or its TLS handshake fails", errNotSent)
)

// pool keeps one connection to each endpoint, and with it the memory of which are dead.
type pool struct {
	log *slog.Logger

	mu        sync.Mutex
	endpoints map[endpointKey]*endpoint
}

type endpointKey struct {
	address  string
	identity [sha256.Size]byte
}

// An endpoint's fields after conn are guarded by pool.mu.
type endpoint struct {
	conn *grpc.ClientConn

	usedAt    time.Time
	calls     int
	retired   bool      // it is out of the pool, and its last call closes it
	restUntil time.Time // no call is made before then
	suspect   bool      // it has failed since it last answered, so nobody waits for it to connect
}

// call gives the endpoint half of what time is left, so that there is some for the next.
func (p *pool) call(
	ctx context.Context, address string, who *identity, request *allocationpb.AllocationRequest,
) (*allocationpb.AllocationResponse, error) {
	deadline, _ := ctx.Deadline()
	allowed := min(time.Until(deadline)/2, callTimeout)
	bounded, cancel := context.WithTimeout(ctx, allowed)
	defer cancel()

	key := endpointKey{address: address, identity: who.sum}
	e, timeout, err := p.acquire(key, who)
	if err != nil {
		return nil, err
	}
	defer p.release(e)

	if !connected(bounded, e.conn, timeout) {
		p.note(e, address, errNoConnection)
		return nil, errNoConnection
	}
	response, err := allocationpb.NewAllocationServiceClient(e.conn).Allocate(bounded, request)
	if status.Code(err) == codes.DeadlineExceeded && allowed >= fairChance {
		p.note(e, address, err)
		p.replace(key, e, who)
	} else if err == nil || status.Code(err) == codes.ResourceExhausted {
		p.note(e, address, nil)
	}
	return response, err
}

// acquire returns the endpoint, and how long it is worth waiting for it to connect.
func (p *pool) acquire(key endpointKey, who *identity) (_ *endpoint, timeout time.Duration, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	e := p.endpoints[key]
	if e == nil {
		if e, err = newEndpoint(key.address, who); err != nil {
			return nil, 0, err
		}
		p.endpoints[key] = e
	}
	e.usedAt = time.Now()
	if e.usedAt.Before(e.restUntil) {
		return nil, 0, fmt.Errorf("%w: it let a recent call time out", errNotSent)
	}
	e.calls++
	if e.suspect {
		return e, 0, nil
	}
	return e, connectWait, nil
}

func (p *pool) release(e *endpoint) {
	p.mu.Lock()
	defer p.mu.Unlock()
	e.calls--
	e.closeIfDone()
}

// note remembers whether the endpoint works, and logs the changes.
func (p *pool) note(e *endpoint, address string, failure error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case failure != nil && !e.suspect:
		p.log.Warn("passing over an allocation endpoint until it works again", "endpoint", address, "cause", failure)
	case failure == nil && e.suspect:
		p.log.Info("an allocation endpoint works again", "endpoint", address)
	}
	e.suspect = failure != nil
}

// replace gives up a connection that has fallen silent, which would go on
// looking healthy. The endpoint is back once a new one has connected.
func (p *pool) replace(key endpointKey, silent *endpoint, who *identity) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if silent.retired {
		return
	}
	p.retire(key)
	if e, err := newEndpoint(key.address, who); err == nil {
		e.usedAt = time.Now()
		e.restUntil = e.usedAt.Add(restAfterSilence)
		e.suspect = true
		p.endpoints[key] = e
	}
}

// retire needs the lock.
func (p *pool) retire(key endpointKey) {
	e := p.endpoints[key]
	delete(p.endpoints, key)
	e.retired = true
	e.closeIfDone()
}

func (p *pool) retireUnusedSince(cutoff time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, e := range p.endpoints {
		if !e.usedAt.After(cutoff) {
			p.retire(key)
		}
	}
}

func newEndpoint(address string, who *identity) (*endpoint, error) {
	reconnect := backoff.DefaultConfig
	reconnect.MaxDelay = restAfterSilence
	// The scheme and the dialer keep a policy from naming anything but a host and port.
	// gRPC races the addresses of a name that it resolves itself, so a dead one costs little.
	conn, err := grpc.NewClient("dns:///"+address,
		grpc.WithDisableServiceConfig(),
		grpc.WithTransportCredentials(credentials.NewTLS(who.tls)),
		tracing.DialOption(),
		grpc.WithContextDialer(dialTCP),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: callTimeout}),
	)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotSent, err)
	}
	conn.Connect()
	return &endpoint{conn: conn}, nil
}

func dialTCP(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func (e *endpoint) closeIfDone() {
	if e.retired && e.calls == 0 {
		_ = e.conn.Close() // fails only if it is closed already
	}
}

func connected(ctx context.Context, conn *grpc.ClientConn, timeout time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		state := conn.GetState()
		if state == connectivity.Idle {
			conn.Connect()
		}
		if state == connectivity.Ready {
			return true
		}
		if state == connectivity.TransientFailure || !conn.WaitForStateChange(ctx, state) {
			return false
		}
	}
}
