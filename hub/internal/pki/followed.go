package pki

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
)

// Followed is a value that is read from files, and read again when they change.
type Followed[T any] struct {
	paths   []string
	parse   func(contents [][]byte) (*T, error)
	check   func(*T) error // nil until Require
	current atomic.Pointer[T]
	parsed  [][]byte // the contents that current came from
}

// Follow reads the files for the first time.
func Follow[T any](parse func(contents [][]byte) (*T, error), paths ...string) (*Followed[T], error) {
	f := &Followed[T]{paths: paths, parse: parse}
	if _, err := f.Reload(); err != nil {
		return nil, err
	}
	return f, nil
}

// Get returns the latest value that could be read. That of a nil Followed is nil.
func (f *Followed[T]) Get() *T {
	if f == nil {
		return nil
	}
	return f.current.Load()
}

// Require has Reload refuse any value that fails check. Call it before reloading begins.
func (f *Followed[T]) Require(check func(*T) error) {
	if f != nil {
		f.check = check
	}
}

// Reload reads the files again. If they are broken, half replaced or refused, the
// value stays as it was. It must not be called concurrently with itself.
func (f *Followed[T]) Reload() (changed bool, err error) {
	if f == nil {
		return false, nil
	}
	contents := make([][]byte, len(f.paths))
	for i, path := range f.paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return false, err
		}
		contents[i] = bytes.TrimPrefix(content, []byte("\ufeff"))
	}
	if slices.EqualFunc(contents, f.parsed, bytes.Equal) {
		return false, nil
	}
	value, err := f.parse(contents)
	if err == nil && f.check != nil {
		err = f.check(value)
	}
	if err != nil {
		return false, fmt.Errorf("read %s: %w", strings.Join(f.paths, " and "), err)
	}
	f.parsed = contents
	f.current.Store(value)
	return true, nil
}
