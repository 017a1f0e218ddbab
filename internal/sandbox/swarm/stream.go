package swarm

import (
	"context"
	"crypto/tls"
	"errors"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/regatta-dev/regatta/internal/wait"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// These are a real agent's.
const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 3 * time.Second
	heartbeat  = time.Second
	// coalesce is the least time between two reports that no result is waiting for.
	coalesce   = 50 * time.Millisecond
	hubSilence = 5 * time.Second
	window     = 1 << 20
)

// run connects, and connects again, until ctx ends.
func (a *Agent) run(ctx context.Context, cfg Config, certificate tls.Certificate) {
	pauses := wait.Backoff(firstRetry, lastRetry)
	for {
		started := time.Now()
		err := a.connect(ctx, cfg, certificate)
		if accepted := a.setErr(err) == nil; accepted && time.Since(started) > lastRetry {
			pauses.Reset()
		}
		if !wait.Sleep(ctx, pauses.NextBackOff()) {
			return
		}
	}
}

// connect runs one stream, and returns why it ended.
func (a *Agent) connect(ctx context.Context, cfg Config, certificate tls.Certificate) error {
	conn, err := dial(cfg, certificate)
	if err != nil {
		return err
	}
	defer conn.Close()
	var sender sync.WaitGroup
	defer sender.Wait()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	watchdog := time.AfterFunc(hubSilence, func() { end(errors.New("the hub does not answer")) })
	defer watchdog.Stop()

	stream, err := uplinkv1.NewUplinkClient(conn).Connect(ctx)
	if err != nil {
		return err
	}
	out := &reporter{agent: a, stream: stream}
	out.report()
	sender.Go(func() { out.run(ctx) })
	for timeout := hubSilence; ; {
		message, err := stream.Recv()
		if err != nil {
			end(err)
			return context.Cause(ctx)
		}
		if told := message.GetPatience().AsDuration(); told > 0 {
			timeout = told
		}
		watchdog.Reset(timeout)
		if a.receive(message); len(message.GetCalls()) > 0 {
			out.report()
		}
	}
}

// reporter is the sending half of one stream. It leaves it to the receiver to say why that broke.
type reporter struct {
	agent  *Agent
	stream uplinkv1.Uplink_ConnectClient

	mu       sync.Mutex
	sequence uint64
	sent     time.Time
}

// report sends the snapshot at first, and from then on the news.
func (r *reporter) report() {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.agent.news
	if r.sequence == 0 {
		next = r.agent.snapshot
	}
	message := next()
	r.sequence, r.sent = r.sequence+1, time.Now()
	message.Sequence, message.Clock = r.sequence, durationpb.New(r.sent.Sub(r.agent.epoch))
	_ = r.stream.Send(message)
}

func (r *reporter) quiet() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.sent)
}

// run sends heartbeats, and the changes that no result has taken along, until ctx ends.
func (r *reporter) run(ctx context.Context) {
	due := time.NewTimer(heartbeat)
	defer due.Stop()
	for gap := heartbeat; ; due.Reset(gap - r.quiet()) {
		select {
		case <-ctx.Done():
			return
		case <-r.agent.changed:
			gap = coalesce
		case <-due.C:
			if r.quiet() >= gap {
				r.report()
			}
			gap = heartbeat
		}
	}
}
