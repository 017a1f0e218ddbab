// Package segmentstest keeps segments in memory, under testing/synctest. It does what a real
// API server cannot be made to do on cue: fail, or store a write and lose its reply.
package segmentstest

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/regatta-dev/regatta/agent/internal/segments"
)

// Condition is how a Memory answers.
type Condition int

// The conditions of a Memory.
const (
	Up Condition = iota
	Down
	// LosingReplies carries out each write, and reports a failure.
	LosingReplies
)

var (
	errBroken   = errors.New("connection reset")
	errConflict = errors.New("the segment has changed")
)

// Memory is a segments.Storage. The zero value is Up and empty.
type Memory struct {
	mu        sync.Mutex
	condition Condition
	stored    map[int]segments.Segment
	puts      int
}

// Set changes how later calls are answered.
func (m *Memory) Set(c Condition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.condition = c
}

// Counts returns the number of segments, and of the puts that were stored.
func (m *Memory) Counts() (stored, puts int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.stored), m.puts
}

// List implements segments.Storage.
func (m *Memory) List(context.Context) ([]segments.Segment, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.condition == Down {
		return nil, errBroken
	}
	return slices.SortedFunc(maps.Values(m.stored), func(a, b segments.Segment) int { return a.Number - b.Number }), nil
}

// Put implements segments.Storage.
func (m *Memory) Put(_ context.Context, s segments.Segment) (version string, err error) {
	err = m.write(s, func() {
		m.puts++
		s.Version = strconv.Itoa(m.puts)
		m.stored[s.Number] = s
	})
	return s.Version, err
}

// Delete implements segments.Storage.
func (m *Memory) Delete(_ context.Context, s segments.Segment) error {
	return m.write(s, func() { delete(m.stored, s.Number) })
}

func (m *Memory) write(s segments.Segment, commit func()) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.condition == Down:
		return errBroken
	case m.stored[s.Number].Version != s.Version:
		return errConflict
	case m.stored == nil:
		m.stored = map[int]segments.Segment{}
	}
	commit()
	if m.condition == LosingReplies {
		return errBroken
	}
	return nil
}
