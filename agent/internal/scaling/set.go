// Package scaling holds the decisions of the set, fleet and autoscaler
// controllers: how many servers there should be, and which ones go. It does no
// I/O, and is told the time.
package scaling

import (
	"cmp"
	"math"
	"slices"
	"time"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// Unlimited stands for a bound that does not apply.
const Unlimited int32 = math.MaxInt32

// errorGrace is how long an Error server is left for its owner to look at.
const errorGrace = 30 * time.Second

// MaxKept is how many failed servers a set keeps for inspection.
const MaxKept = 5

// Set is the size that a set asks for, and the servers it has.
type Set struct {
	Replicas int32
	States   agonesv1.StateCounts
}

// Allowance is what a Fleet's autoscaler lets each of its sets create.
type Allowance struct {
	// Spare is the most Ready, Reserved and starting servers that a set may
	// build up. Replicas lag demand on the way down, and without this bound
	// every match that ended meanwhile would be replaced by a server nobody needs.
	Spare int32
	// Room is how many more Pods the Fleet may have.
	Room int32
	// ReplaceErrors denies an Error server its place, because it is no buffer.
	ReplaceErrors bool
}

// NoAutoscaler is the allowance of a set that only its replicas bound.
func NoAutoscaler() Allowance { return Allowance{Spare: Unlimited, Room: Unlimited} }

// Missing is how many servers the set should create.
func (s Set) Missing(allowed Allowance) int32 {
	vacant := s.vacant()
	if !allowed.ReplaceErrors {
		vacant -= s.States.Error
	}
	return max(0, min(vacant, allowed.Spare-s.idle()-s.States.Reserved, allowed.Room))
}

// Surplus is how many idle servers the set should remove.
func (s Set) Surplus() int32 {
	return max(0, min(-s.vacant(), s.idle()))
}

func (s Set) vacant() int32 { return s.Replicas - s.States.Live() }

func (s Set) idle() int32 { return s.States.Pending() + s.States.Ready }

// Spent picks the failed servers to remove: those that are kept, but for the latest MaxKept,
// and of the others every Unhealthy one, and each Error one that has had its grace or has
// no place left. It also returns when the next grace ends, or the zero time.
func (s Set) Spent(servers []*agonesv1.GameServer, now time.Time) (spent []*agonesv1.GameServer, next time.Time) {
	places := s.vacant()
	spent = keptTooMany(servers)
	for _, gs := range servers {
		if gs.Terminating() || gs.Kept() || !gs.Status.State.Failed() {
			continue
		}
		graceEnds := erroredAt(gs).Add(errorGrace)
		if gs.Status.State == agonesv1.StateUnhealthy || places <= 0 || !now.Before(graceEnds) {
			spent = append(spent, gs)
			continue
		}
		places--
		next = Earliest(next, graceEnds)
	}
	return spent, next
}

func keptTooMany(servers []*agonesv1.GameServer) []*agonesv1.GameServer {
	kept := slices.DeleteFunc(slices.Clone(servers), func(gs *agonesv1.GameServer) bool { return !gs.Kept() })
	slices.SortFunc(kept, func(a, b *agonesv1.GameServer) int { // times in UTC sort as text
		return cmp.Or(cmp.Compare(a.Annotations[agonesv1.AnnotationFailedAt], b.Annotations[agonesv1.AnnotationFailedAt]), cmp.Compare(a.Name, b.Name))
	})
	return kept[:max(0, len(kept)-MaxKept)]
}

func erroredAt(gs *agonesv1.GameServer) time.Time {
	if at, err := time.Parse(time.RFC3339, gs.Annotations[agonesv1.AnnotationErroredAt]); err == nil {
		return at
	}
	return gs.CreationTimestamp.Time
}

// Earliest returns the earlier of two times, where the zero time means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
