package view

import (
	"maps"
	"sync/atomic"
	"time"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// Member is a cluster's live state.
type Member struct {
	Name string

	up         atomic.Bool
	lastHeard  atomic.Pointer[time.Time]
	avoidUntil atomic.Pointer[time.Time]

	// Guarded by the View's mutex.
	session     *Session // nil without a stream
	sessionID   uint64
	relayed     bool
	version     uint64
	silentSince time.Time
	hello       *uplinkv1.Hello
	slots       map[Key]*Slot
	placements  map[Key]*uplinkv1.PlacementStatus
	frozen      *Cluster // the last snapshot, nil once outdated
}

func newMember(name string) *Member {
	member := &Member{
		Name:        name,
		silentSince: time.Now(),
		slots:       map[Key]*Slot{},
		placements:  map[Key]*uplinkv1.PlacementStatus{},
	}
	member.lastHeard.Store(&time.Time{})
	return member
}

// Up reports whether the cluster is reporting.
func (m *Member) Up() bool { return m.up.Load() }

// LastHeard returns when the cluster last sent anything.
func (m *Member) LastHeard() time.Time { return *m.lastHeard.Load() }

// Avoid makes the cluster a last resort until the given time, or its next stream.
func (m *Member) Avoid(until time.Time) { m.avoidUntil.Store(&until) }

// Avoided reports whether the cluster is a last resort.
func (m *Member) Avoided(now time.Time) bool {
	until := m.avoidUntil.Load()
	return until != nil && now.Before(*until)
}

func (m *Member) snapshot() *Cluster {
	if m.frozen == nil {
		m.frozen = &Cluster{
			Name: m.Name, Up: m.Up(), Relayed: m.relayed, Session: m.sessionID, Version: m.version,
			SilentSince: m.silentSince, Hello: m.hello,
			Fleets:     make(map[Key]*hubv1.FleetCounts, len(m.slots)),
			Placements: maps.Clone(m.placements),
		}
		for key, slot := range m.slots {
			m.frozen.Fleets[key] = slot.Counts()
		}
	}
	cluster := *m.frozen
	cluster.LastHeard = *m.lastHeard.Load()
	return &cluster
}
