package view

import (
	"hash/maphash"
	"sync/atomic"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// Slot is one fleet in one cluster: its latest counts, and what this hub has
// promised from them.
type Slot struct {
	// InFlight counts the allocations that the counts do not cover yet.
	InFlight atomic.Int32
	// Waiting counts the requests that wait for this slot's next servers.
	Waiting atomic.Int32
	// Granted counts those of InFlight that had waited.
	Granted atomic.Int32

	// A Stock, kept beside the above so that the router reads one cache line.
	ready  atomic.Int32
	labels atomic.Uint64
	counts atomic.Pointer[hubv1.FleetCounts]

	Member *Member
	Key    Key
}

// Stock is a report with a digest, which spares most requests from reading it.
type Stock struct {
	Counts *hubv1.FleetCounts
	// Ready sums the revisions' Ready servers. It is negative if there is no digest.
	Ready int32
	// Labels is a hash of the labels that all the revisions have, or 0 if they differ.
	Labels uint64
}

const noDigest = -1

// Counts returns the latest report, which must not be modified. Each report
// is a new pointer.
func (s *Slot) Counts() *hubv1.FleetCounts { return s.counts.Load() }

// Stock returns the latest report with its own digest or none, never another's.
func (s *Slot) Stock() Stock {
	stock := Stock{s.counts.Load(), s.ready.Load(), s.labels.Load()}
	if s.counts.Load() != stock.Counts {
		stock.Ready = noDigest
	}
	return stock
}

// store has one caller at a time. Stock relies on the order of its writes.
func (s *Slot) store(counts *hubv1.FleetCounts, seed maphash.Seed) {
	stock := digest(counts, seed)
	s.ready.Store(noDigest)
	s.counts.Store(counts)
	s.labels.Store(stock.Labels)
	s.ready.Store(stock.Ready)
}

func digest(counts *hubv1.FleetCounts, seed maphash.Seed) Stock {
	stock := Stock{Counts: counts, Ready: noDigest}
	for i, revision := range counts.GetRevisions() {
		hash := uint64(1)
		for key, value := range revision.GetLabels() {
			hash += maphash.Comparable(seed, [2]string{key, value})
		}
		if i == 0 {
			stock.Ready, stock.Labels = 0, hash
		} else if hash != stock.Labels {
			stock.Labels = 0
		}
		stock.Ready += max(revision.GetReady(), 0)
	}
	return stock
}
