package textfile

import (
	"bytes"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// Reader has the signature of Read.
type Reader func(path string) ([]byte, error)

// Followed is a value that is loaded from files, and replaced when their text changes.
// Files that are broken or half replaced leave the old value in use. A nil Followed
// stands for files that were not given: its value is nil, and never changes.
type Followed[T any] struct {
	load    func(Reader) (*T, error)
	current atomic.Pointer[T]
	refresh func() // called by Get, unless nil

	mu    sync.Mutex        // serialises reloads
	texts map[string][]byte // what current was loaded from, by path
}

// Follow loads the value for the first time; from then on its owner calls Reload.
// Only the files that load reads through its Reader count as changes.
func Follow[T any](load func(Reader) (*T, error)) (*Followed[T], error) {
	f := &Followed[T]{load: load}
	if _, err := f.Reload(); err != nil {
		return nil, err
	}
	return f, nil
}

// FollowOnUse is Follow for a value with no goroutine to reload it: Get does so
// when the last try is maxAge old, and tells failed if that fails.
func FollowOnUse[T any](maxAge time.Duration, failed func(error), load func(Reader) (*T, error)) (*Followed[T], error) {
	f, err := Follow(load)
	if err != nil {
		return nil, err
	}
	tried := time.Now()
	f.refresh = func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if time.Since(tried) < maxAge {
			return
		}
		tried = time.Now()
		if _, err := f.reload(); err != nil {
			failed(err)
		}
	}
	return f, nil
}

// Get returns the latest value that could be loaded: the same pointer until the files change.
func (f *Followed[T]) Get() *T {
	if f == nil {
		return nil
	}
	if f.refresh != nil {
		f.refresh()
	}
	return f.current.Load()
}

// Reload reads the files again, and reports whether that replaced the value.
func (f *Followed[T]) Reload() (changed bool, err error) {
	if f == nil {
		return false, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.reload()
}

func (f *Followed[T]) reload() (changed bool, err error) {
	texts := map[string][]byte{}
	value, err := f.load(func(path string) ([]byte, error) {
		text, err := Read(path)
		if err == nil {
			texts[path] = text
		}
		return text, err
	})
	if err != nil {
		return false, err
	}
	if f.texts != nil && maps.EqualFunc(texts, f.texts, bytes.Equal) {
		return false, nil
	}
	f.texts = texts
	f.current.Store(value)
	return true, nil
}
