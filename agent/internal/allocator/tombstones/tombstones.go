// Package tombstones remembers the request ids of deleted servers until the id window ends,
// so that a later leader does not give one of them a second server.
//
// It keeps only ids that callers in this cluster chose. They are stored as lines of a hash and
// a time, in a few numbered segments. Only the last segment is appended to.
package tombstones

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/ledger"
	"github.com/regatta-dev/regatta/agent/internal/segments"
	"github.com/regatta-dev/regatta/internal/wait"
)

const (
	// segmentIDs keeps a segment, which is written whole, to 32 KiB.
	segmentIDs  = 1024
	maxSegments = 128
	// MaxIDs bounds the ids of one window. Those beyond it are not kept.
	MaxIDs = segmentIDs * maxSegments
	// MaxHold is how long a deletion, or a new leader's first answer, waits for the storage.
	MaxHold = 2 * time.Second

	// gather is the pause after a write, in which ids gather for the next.
	gather       = 250 * time.Millisecond
	syncTimeout  = 10 * time.Second
	sweepPeriod  = time.Minute
	longestPause = 5 * time.Second
)

// Kind names the ConfigMaps that hold the set.
func Kind() segments.Kind { return segments.Kind{Name: "ended-ids", Key: "ids"} }

// Set is the tombstones that one leader knows of. Its lock is taken last of all.
type Set struct {
	storage segments.Storage
	window  time.Duration
	log     *slog.Logger
	added   wait.Signal

	// Only Load and Run use these. After a failure the segments are stale, and must be read again.
	segments []segments.Segment
	current  bool

	mu        sync.Mutex
	allocated map[string]time.Time // by key
	unstored  map[string]time.Time // the keys that no segment has, each with the end of its hold
	dropped   int                  // since the last sweep
}

// New returns an empty set.
func New(storage segments.Storage, window time.Duration, log *slog.Logger) *Set {
	return &Set{
		storage: storage, window: window, log: log, added: wait.NewSignal(),
		allocated: map[string]time.Time{}, unstored: map[string]time.Time{},
	}
}

// Has reports whether a key was given a server, within the window, that has since been deleted.
func (s *Set) Has(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.expired(s.allocated[key])
}

func (s *Set) expired(allocated time.Time) bool { return time.Since(allocated) > s.window }

// Add takes in the ids of a server that is being deleted, or is gone. It reports whether the
// deletion should wait, which it should until they are stored, but for no more than MaxHold.
func (s *Set) Add(gs *agonesv1.GameServer) (hold bool) {
	l := ledger.Of(gs)
	l.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range l.Entries {
		switch {
		case !e.CallersID || s.expired(e.At) || !e.At.After(s.allocated[e.Key]):
		case len(s.allocated) >= MaxIDs:
			s.dropped++
		default:
			s.allocated[e.Key] = e.At
			s.unstored[e.Key] = time.Now().Add(MaxHold)
			s.added.Notify()
		}
		hold = hold || time.Now().Before(s.unstored[e.Key])
	}
	return hold
}

// Load reads what earlier leaders stored. If that fails, or takes more than MaxHold, it is left to Run.
func (s *Set) Load(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, MaxHold)
	defer cancel()
	if err := s.load(ctx); err != nil {
		s.log.WarnContext(ctx, "cannot read the request ids of deleted servers yet; a repeat may get a second server", "error", err)
		s.added.Notify()
	}
}

// Run stores new ids and deletes old ones, until ctx ends.
func (s *Set) Run(ctx context.Context) {
	sweep := time.NewTicker(sweepPeriod)
	defer sweep.Stop()
	pauses := wait.Backoff(gather, longestPause)
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
			return
		case <-s.added:
		case <-sweep.C:
			s.forgetExpired(ctx)
		}
		if err := s.sync(ctx); err != nil && ctx.Err() == nil {
			s.log.WarnContext(ctx, "cannot store the request ids of deleted servers yet", "error", err)
			s.current = false
			s.added.Notify()
			wait.Sleep(ctx, pauses.NextBackOff())
			continue
		}
		pauses.Reset()
		wait.Sleep(ctx, gather)
	}
}

func (s *Set) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if !s.current {
		if err := s.load(ctx); err != nil {
			return err
		}
	}
	for more := true; more; {
		var err error
		if more, err = s.store(ctx); err != nil {
			return err
		}
	}
	// Segments fill in the order of deletion, so the first is the first to have nothing left in the window.
	for len(s.segments) > maxSegments || len(s.segments) > 0 && s.allExpired(s.segments[0]) {
		if err := s.storage.Delete(ctx, s.segments[0]); err != nil {
			return fmt.Errorf("delete segment %d: %w", s.segments[0].Number, err)
		}
		s.segments = s.segments[1:]
	}
	return nil
}

func (s *Set) load(ctx context.Context) error {
	stored, err := s.storage.List(ctx)
	if err != nil {
		return fmt.Errorf("list the segments: %w", err)
	}
	s.segments = stored
	s.current = true
	for _, segment := range stored {
		ids := parse(segment.Data)
		s.mu.Lock()
		for key, at := range ids {
			if !at.Before(s.allocated[key]) {
				s.allocated[key] = at
				delete(s.unstored, key)
			}
		}
		s.mu.Unlock()
	}
	return nil
}

// store appends unstored ids to the last segment, or to a new one, and reports whether it filled that.
func (s *Set) store(ctx context.Context) (full bool, err error) {
	earlier, last := s.segments, segments.Segment{}
	if n := len(earlier); n > 0 && strings.Count(earlier[n-1].Data, "\n") < segmentIDs {
		earlier, last = earlier[:n-1], earlier[n-1]
	} else if n > 0 {
		last.Number = earlier[n-1].Number + 1
	}
	room := segmentIDs - strings.Count(last.Data, "\n")
	ids := s.someUnstored(room)
	if len(ids) == 0 {
		return false, nil
	}
	last.Data += format(ids)
	if last.Version, err = s.storage.Put(ctx, last); err != nil {
		return false, fmt.Errorf("write segment %d: %w", last.Number, err)
	}
	s.segments = append(earlier, last) //nolint:gocritic // it replaces or follows the last
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, at := range ids {
		if at.Equal(s.allocated[key]) {
			delete(s.unstored, key)
		}
	}
	return len(ids) == room, nil
}

func (s *Set) someUnstored(limit int) map[string]time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	ids := map[string]time.Time{}
	for key := range s.unstored {
		if len(ids) == limit {
			break
		}
		ids[key] = s.allocated[key]
	}
	return ids
}

func (s *Set) allExpired(segment segments.Segment) bool {
	for _, at := range parse(segment.Data) {
		if !s.expired(at) {
			return false
		}
	}
	return true
}

func (s *Set) forgetExpired(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.unstored, func(key string, _ time.Time) bool { return s.expired(s.allocated[key]) })
	maps.DeleteFunc(s.allocated, func(_ string, at time.Time) bool { return s.expired(at) })
	if s.dropped > 0 {
		s.log.WarnContext(ctx, "deleted servers have more request ids than can be stored; only this leader knows the rest", "limit", MaxIDs)
		s.dropped = 0
	}
}

// format writes a line for each key, with the time of its allocation in Unix milliseconds.
func format(ids map[string]time.Time) string {
	var text []byte
	for key, at := range ids {
		text = fmt.Appendf(text, "%s %d\n", key, at.UnixMilli())
	}
	return string(text)
}

// parse skips what it does not understand. Of two lines for one key, the later wins.
func parse(text string) map[string]time.Time {
	ids := map[string]time.Time{}
	for line := range strings.Lines(text) {
		key, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		if millis, err := strconv.ParseInt(rest, 10, 64); err == nil {
			ids[key] = time.UnixMilli(millis)
		}
	}
	return ids
}
