package certs

import (
	"sync"
	"time"
)

// Followed is a value read from files, and read again when it is used after a
// while. Files that fail to load leave the old value in use.
type Followed[T any] struct {
	load   func() (T, error)
	every  time.Duration
	failed func(error)

	mu     sync.Mutex
	readAt time.Time
	value  T
}

// Follow loads the value for the first time. Its users touch the disk at most once
// in every period, and failed hears of each later load that fails.
func Follow[T any](every time.Duration, failed func(error), load func() (T, error)) (*Followed[T], error) {
	value, err := load()
	if err != nil {
		return nil, err
	}
	return &Followed[T]{load: load, every: every, failed: failed, readAt: time.Now(), value: value}, nil
}

// Get returns the current value.
func (f *Followed[T]) Get() T {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.readAt) < f.every {
		return f.value
	}
	f.readAt = time.Now()
	if value, err := f.load(); err != nil {
		f.failed(err)
	} else {
		f.value = value
	}
	return f.value
}
