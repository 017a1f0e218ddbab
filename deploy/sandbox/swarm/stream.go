package swarm

import (
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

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
	for delay := firstRetry; ; delay = min(2*delay, lastRetry) {
		started := time.Now()
		err := a.connect(ctx, cfg, certificate)
		if accepted := a.setErr(err) == nil; accepted && time.Since(started) > lastRetry {
			delay = firstRetry
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay/2 + rand.N(delay/2)):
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
	snapshot := a.snapshot()
	sender.Go(func() { a.send(ctx, stream, snapshot) })
	for patience := hubSilence; ; {
		message, err := stream.Recv()
		if err != nil {
			end(err)
			return context.Cause(ctx)
		}
		if told := message.GetPatience().AsDuration(); told > 0 {
			patience = told
		}
		watchdog.Reset(patience)
		a.receive(message)
	}
}

// send leaves it to the receiver to say why a stream broke.
func (a *Agent) send(ctx context.Context, stream uplinkv1.Uplink_ConnectClient, message *uplinkv1.AgentMessage) {
	due := time.NewTimer(heartbeat)
	defer due.Stop()
	for sequence := uint64(1); ; sequence++ {
		message.Sequence, message.Clock = sequence, durationpb.New(time.Since(a.epoch))
		if stream.Send(message) != nil || !a.awaitNews(ctx, due) {
			return
		}
		message = a.news()
	}
}

// awaitNews returns when the next message is due, or false if ctx ends.
func (a *Agent) awaitNews(ctx context.Context, due *time.Timer) bool {
	sent := time.Now()
	due.Reset(heartbeat)
	for {
		select {
		case <-ctx.Done():
			return false
		case <-due.C:
			return true
		case <-a.answered:
			return true
		case <-a.changed:
			due.Reset(coalesce - time.Since(sent))
		}
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
