package backlog

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/regatta-dev/regatta/agent/internal/segments"
	"github.com/regatta-dev/regatta/internal/wait"
)

const (
	// SaveAfter is how long the hub has to acknowledge a record before it is saved.
	SaveAfter = time.Second
	// MaxSegments holds a full backlog, and a few segments that wait to be deleted.
	MaxSegments = MaxBytes/segmentBytes + 8

	// loadTimeout is how long a new leader waits for the saved records before it goes on without.
	loadTimeout              = 2 * time.Second
	stepTimeout              = 30 * time.Second
	firstPause, longestPause = 250 * time.Millisecond, 2 * time.Second
	// idlePeriod is how long the Saver sleeps with nothing to save, unless it is woken.
	idlePeriod = time.Hour
)

// segment is a stored one. It does not keep its data, which the contents can make again.
type segment struct {
	segments.Segment
	contents
}

// Saver keeps a copy in the cluster of what the hub is slow to acknowledge. Only the last segment
// is ever rewritten, and a segment is deleted once the hub has all of it.
type Saver struct {
	backlog  *Backlog
	storage  segments.Storage
	log      *slog.Logger
	loaded   atomic.Bool
	restored wait.Signal
	// hurried is a ticket up to which nothing waits for SaveAfter.
	hurried atomic.Uint64

	// Only Load and Run use these. After a failure the segments are stale, and must be read again.
	segments []segment
	current  bool
	// caughtUp is when the last write that left nothing unsaved began.
	caughtUp time.Time
}

// NewSaver returns a saver that has read nothing.
func NewSaver(b *Backlog, storage segments.Storage, log *slog.Logger) *Saver {
	return &Saver{backlog: b, storage: storage, log: log, restored: wait.NewSignal()}
}

// Load puts what earlier leaders saved in the backlog. If that fails, or is slow, it is left to Run.
func (s *Saver) Load(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	if err := s.load(ctx); err != nil {
		s.log.WarnContext(ctx, "cannot read the saved backlog of match records yet", "error", err)
	}
}

// Loaded reports whether the backlog has what earlier leaders saved.
func (s *Saver) Loaded() bool { return s.loaded.Load() }

// Restored holds a value when the saver may have added to the backlog.
func (s *Saver) Restored() <-chan struct{} { return s.restored }

// Hurry has all up to a ticket saved without the usual wait.
func (s *Saver) Hurry(t Ticket) {
	s.hurried.Store(uint64(t))
	s.backlog.changed.Notify()
}

// Run saves and deletes until ctx ends.
func (s *Saver) Run(ctx context.Context) {
	pauses := wait.Backoff(firstPause, longestPause)
	timer := time.NewTimer(idlePeriod)
	defer timer.Stop()
	for failing := false; ctx.Err() == nil; {
		pause, err := s.step(ctx)
		if err != nil {
			if !failing && ctx.Err() == nil {
				s.log.WarnContext(ctx, "cannot save the backlog of match records yet; if this agent is killed, it may lose some", "error", err)
			}
			failing, s.current = true, false
			wait.Sleep(ctx, pauses.NextBackOff())
			continue
		}
		if pause <= 0 {
			continue
		}
		failing = false
		pauses.Reset()
		timer.Reset(pause)
		select {
		case <-ctx.Done():
		case <-timer.C:
		case <-s.backlog.changed:
		}
	}
}

// step makes the most urgent call, or else returns how long none will be due.
func (s *Saver) step(ctx context.Context) (pause time.Duration, err error) {
	pause = s.untilDue()
	var call func(context.Context) error
	switch {
	case !s.current:
		call = s.load
	case pause <= 0 && s.hasRoom():
		call = s.save
	case len(s.segments) > 0 && s.backlog.needless(s.segments[0].contents):
		call = s.deleteFirst
	case pause <= 0:
		return idlePeriod, nil // only a delivery makes room
	default:
		return pause, nil
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	return 0, call(ctx)
}

func (s *Saver) untilDue() time.Duration {
	since := s.backlog.unsafeSince()
	switch {
	case since.IsZero():
		return idlePeriod
	case !s.backlog.Safe(Ticket(s.hurried.Load())):
		return 0
	default:
		return max(time.Until(since.Add(SaveAfter)), time.Until(s.caughtUp.Add(SaveAfter)))
	}
}

func (s *Saver) hasRoom() bool {
	return len(s.segments) < MaxSegments || !s.segments[len(s.segments)-1].full()
}

func (s *Saver) load(ctx context.Context) error {
	listed, err := s.storage.List(ctx)
	if err != nil {
		return fmt.Errorf("list the segments: %w", err)
	}
	known := s.segments
	s.segments = make([]segment, len(listed))
	for i, stored := range listed {
		same := slices.IndexFunc(known, func(k segment) bool { return k.Number == stored.Number && k.Version == stored.Version })
		if same >= 0 {
			s.segments[i] = known[same]
		} else {
			s.segments[i] = segment{segments.Segment{Number: stored.Number, Version: stored.Version}, s.restore(ctx, stored)}
		}
	}
	s.current = true
	s.loaded.Store(true)
	s.restored.Notify()
	return nil
}

func (s *Saver) restore(ctx context.Context, stored segments.Segment) contents {
	records, err := decode(stored.Data)
	if err != nil {
		s.log.WarnContext(ctx, "a saved segment of match records is damaged, and counts as one dropped record", "segment", stored.Number, "error", err)
		return s.backlog.countUnreadable(time.Now())
	}
	return s.backlog.restore(records, time.Now())
}

// save rewrites the last segment, or adds one if that is full.
func (s *Saver) save(ctx context.Context) (err error) {
	began := time.Now()
	earlier, last := s.segments, segment{}
	if n := len(earlier); n > 0 && !earlier[n-1].full() {
		earlier, last = earlier[:n-1], earlier[n-1]
	} else if n > 0 {
		last.Number = earlier[n-1].Number + 1
	}
	written := last.Segment
	last.contents, written.Data = s.backlog.extend(last.contents)
	if last.Version, err = s.storage.Put(ctx, written); err != nil {
		return fmt.Errorf("write segment %d: %w", last.Number, err)
	}
	s.segments = append(earlier, last) //nolint:gocritic // it replaces or follows the last
	s.backlog.markSaved(last.contents)
	if !last.full() {
		s.caughtUp = began
	}
	return nil
}

func (s *Saver) deleteFirst(ctx context.Context) error {
	if err := s.storage.Delete(ctx, s.segments[0].Segment); err != nil {
		return fmt.Errorf("delete segment %d: %w", s.segments[0].Number, err)
	}
	s.segments = slices.Delete(s.segments, 0, 1)
	return nil
}
