package link

import (
	"bytes"
	"context"
	"time"

	"golang.org/x/sync/semaphore"
)

// What one direction of a link holds before its sender has to wait. The bytes
// are more than Linux's largest default TCP window, so that a delay costs no
// more throughput than it does on a real network.
const (
	lineBytes    = 8 << 20
	lineSegments = 8 << 10
)

// line carries segments one way, in order, and lets none out before it is due.
// Many are under way at once, so their delays do not add up.
type line struct {
	segments chan *segment
	room     *semaphore.Weighted
}

type segment struct {
	data []byte
	due  time.Time
}

func newLine() line {
	return line{segments: make(chan *segment, lineSegments), room: semaphore.NewWeighted(lineBytes)}
}

// put copies data onto the line, and waits while the line is full.
func (l line) put(ctx context.Context, data []byte, transit time.Duration) error {
	if err := l.room.Acquire(ctx, int64(len(data))); err != nil {
		return err
	}
	select {
	case l.segments <- &segment{data: bytes.Clone(data), due: time.Now().Add(transit)}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// close follows the last put.
func (l line) close() { close(l.segments) }

// drain delivers each segment when it is due, until the line is closed and empty.
func (l line) drain(ctx context.Context, deliver func([]byte) error) error {
	for s := range l.segments {
		if err := sleep(ctx, time.Until(s.due)); err != nil {
			return err
		}
		if err := deliver(s.data); err != nil {
			return err
		}
		l.room.Release(int64(len(s.data)))
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err()
}
