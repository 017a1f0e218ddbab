// Package sdkrules says what a change does to a server's counters, lists and metadata, and how
// large those may grow. The sidecar predicts a call's effect by the rules by which the agent
// stores it, so a game reads what will be stored.
//
// It imports nothing of Kubernetes, so that the sidecar stays small.
package sdkrules

import (
	"slices"

	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

// DefaultMaxListCapacity holds unless the agent names another limit.
const DefaultMaxListCapacity = 1000

// A game may not grow its server to where an allocation or a Shutdown could no longer be stored.
const (
	// MaxMetadataBytes bounds MetadataBytes.
	MaxMetadataBytes = 192 << 10
	// MaxListBytes bounds the ValueBytes of all of a server's lists together.
	MaxListBytes = 512 << 10
)

// Outgrows reports whether a change of size breaks a limit. What is over the limit already may still shrink.
func Outgrows(before, after, limit int) bool { return after > limit && after > before }

// Counter is a count from 0 to a capacity.
type Counter struct{ Count, Capacity int64 }

// Resize sets the capacity, and lowers the count to fit.
func (c Counter) Resize(capacity int64) Counter {
	return Counter{Count: min(c.Count, capacity), Capacity: capacity}
}

// Add moves the count, and stops at 0 or at the capacity.
func (c Counter) Add(difference int64) Counter {
	c = c.Resize(c.Capacity)
	c.Count += min(max(difference, -c.Count), c.Capacity-c.Count) // bounding the sum instead could overflow
	return c
}

// Apply sets the capacity, then the count, and then adds the difference. It reports
// whether the count went where the change asked, and did not stop at a bound.
func (c Counter) Apply(change *sidecarv1.CounterChange) (next Counter, exact bool) {
	if change.Capacity != nil {
		c.Capacity = change.GetCapacity()
	}
	asked := min(c.Count, c.Capacity)
	if change.Count != nil {
		asked = change.GetCount()
	}
	c.Count = max(min(asked, c.Capacity), 0)
	next = c.Add(change.GetDifference())
	return next, c.Count == asked && next.Count-c.Count == change.GetDifference()
}

// List holds distinct values, oldest first, up to a capacity. No method modifies the values of its receiver.
type List struct {
	Capacity int64
	Values   []string
}

// Resize sets the capacity, and drops the newest values to fit.
func (l List) Resize(capacity int64) List {
	return List{Capacity: capacity, Values: l.Values[:min(int64(len(l.Values)), max(capacity, 0))]}
}

// Add appends each value that the list lacks, while there is room.
func (l List) Add(values ...string) List {
	absent := make(map[string]bool, len(values))
	for _, value := range values {
		absent[value] = true
	}
	for _, value := range l.Values {
		delete(absent, value)
	}
	l.Values = append(make([]string, 0, len(l.Values)+len(absent)), l.Values...)
	for _, value := range values {
		if absent[value] {
			delete(absent, value)
			l.Values = append(l.Values, value)
		}
	}
	return l.Resize(l.Capacity)
}

// Remove drops the values, and keeps the order of the rest.
func (l List) Remove(values ...string) List {
	l.Values = slices.DeleteFunc(slices.Clone(l.Values), func(value string) bool { return slices.Contains(values, value) })
	return l
}

// Apply sets the capacity, replaces the values, removes one and adds one, as far as the change asks.
func (l List) Apply(change *sidecarv1.ListChange) List {
	if change.Capacity != nil {
		l.Capacity = change.GetCapacity()
	}
	if change.Replace != nil {
		l = List{Capacity: l.Capacity}.Add(change.GetReplace().GetValues()...)
	}
	if change.Remove != nil {
		l = l.Remove(change.GetRemove())
	}
	if change.Add != nil {
		l = l.Add(change.GetAdd())
	}
	return l.Resize(l.Capacity)
}

// ValueBytes is the size of a list's values.
func ValueBytes(values []string) (size int) {
	for _, value := range values {
		size += len(value)
	}
	return size
}
