package link

import (
	"bytes"
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/regatta-dev/regatta/internal/wait"
)

// What one direction of a link holds before its sender has to wait. The bytes
// are more than Linux's largest default TCP window, so that a delay costs no
// more throughput than it does on a real network.
const (
	queueBytes    = 8 << 20
	queueSegments = 8 << 10
)

// delayQueue carries segments one way, in order, and lets none out before it is due.
// Many are under way at once, so their delays do not add up.
type delayQueue struct {
	segments chan *segment
	free     *semaphore.Weighted
}

type segment struct {
	data []byte
	due  time.Time
}

func newDelayQueue() delayQueue {
	return delayQueue{segments: make(chan *segment, queueSegments), free: semaphore.NewWeighted(queueBytes)}
}

// put copies data onto the queue, and waits while the queue is full.
func (q delayQueue) put(ctx context.Context, data []byte, transit time.Duration) error {
	if err := q.free.Acquire(ctx, int64(len(data))); err != nil {
		return err
	}
	select {
	case q.segments <- &segment{data: bytes.Clone(data), due: time.Now().Add(transit)}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// close follows the last put.
func (q delayQueue) close() { close(q.segments) }

// drain delivers each segment when it is due, until the queue is closed and empty.
func (q delayQueue) drain(ctx context.Context, deliver func([]byte) error) error {
	for s := range q.segments {
		if !wait.Sleep(ctx, time.Until(s.due)) {
			return ctx.Err()
		}
		if err := deliver(s.data); err != nil {
			return err
		}
		q.free.Release(int64(len(s.data)))
	}
	return nil
}
