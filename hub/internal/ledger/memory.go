package ledger

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// maxInMemory bounds the records, and the unsettled attempts, in memory.
const maxInMemory = 500_000

// memoryBook holds the ids that came while etcd was away, and the abandoned
// attempts of requests that have no id.
type memoryBook struct {
	retention time.Duration

	mu       sync.Mutex
	revision int64
	records  map[string]versioned
	attempts map[string]unsettled // by token
}

func newMemoryBook(retention time.Duration) *memoryBook {
	return &memoryBook{retention: retention, records: map[string]versioned{}, attempts: map[string]unsettled{}}
}

func (b *memoryBook) holds(key string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.records[key].Used()
}

func (b *memoryBook) get(_ context.Context, key string) (versioned, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.records[key], nil
}

func (b *memoryBook) swap(_ context.Context, c change) (versioned, bool, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.records[c.key]
	if now.revision != c.from.revision {
		return now, false, nil
	}
	if !now.Used() && max(len(b.records), len(b.attempts)) >= maxInMemory {
		return now, false, ErrFull
	}
	b.revision++
	b.records[c.key] = versioned{c.to, b.revision}
	if !c.to.Used() {
		delete(b.records, c.key)
	}
	opened, settled := c.effects()
	for _, attempt := range opened {
		b.attempts[attempt.Attempt.Token] = attempt
	}
	delete(b.attempts, settled)
	return b.records[c.key], true, nil
}

func (b *memoryBook) abandon(attempt Attempt) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.attempts) < maxInMemory {
		b.attempts[attempt.Token] = unsettled{Attempt: attempt}
	}
}

func (b *memoryBook) unsettled(context.Context) ([]unsettled, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Values(b.attempts)), nil
}

func (b *memoryBook) settle(_ context.Context, token string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.attempts, token)
	return nil
}

// expire forgets the ids that are past their retention.
func (b *memoryBook) expire(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.records, func(_ string, record versioned) bool { return now.Sub(record.Attempt.Deadline) > b.retention })
}
