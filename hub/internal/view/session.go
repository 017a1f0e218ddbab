package view

import (
	"errors"
	"maps"
	"slices"
	"time"

	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// The reasons for which the view ends a session.
var (
	ErrReplaced = errors.New("a newer connection speaks for this cluster")
	ErrRemoved  = errors.New("this cluster has been removed from the hub")
)

// Session is one stream's right to speak for a cluster. Once a newer one has
// begun, whatever it says is ignored.
type Session struct {
	view   *View
	member *Member
	end    func(cause error)
}

// Begin replaces all that is known of a cluster with a stream's first message.
// The view owns the messages that it is given, and may edit them until it returns.
// It calls end, which must not block, if it ends the session itself.
func (v *View) Begin(cluster string, snapshot *uplinkv1.AgentMessage, end func(cause error)) *Session {
	return v.begin(cluster, snapshot, end, false)
}

// BeginRelayed is Begin for a stream that another replica holds.
func (v *View) BeginRelayed(cluster string, snapshot *uplinkv1.AgentMessage, end func(cause error)) *Session {
	return v.begin(cluster, snapshot, end, true)
}

func (v *View) begin(cluster string, snapshot *uplinkv1.AgentMessage, end func(cause error), relayed bool) *Session {
	v.mu.Lock()
	defer v.mu.Unlock()
	member := v.add(cluster)
	if member.session != nil { // the cluster stays up throughout: the router reads that without the lock
		member.session.end(ErrReplaced)
	}
	member.relayed = relayed
	v.replace(member, snapshot)
	member.session = &Session{view: v, member: member, end: end}
	member.sessionID = v.clock
	member.avoidUntil.Store(nil)
	member.heard()
	return member.session
}

// Apply takes in one of the stream's later messages. Any message shows that
// the cluster is up.
func (s *Session) Apply(message *uplinkv1.AgentMessage) error {
	v := s.view
	v.mu.Lock()
	defer v.mu.Unlock()
	if s.member.session != s {
		return nil
	}
	changes := len(message.GetFleets()) + len(message.GetRemovedFleets()) +
		len(message.GetPlacements()) + len(message.GetRemovedPlacements())
	if changes > 0 || !s.member.Up() {
		v.merge(s.member, message)
	}
	s.member.heard()
	return checkSize(len(s.member.slots), len(s.member.placements))
}

// Snapshot returns what the session has said so far, as a stream's first message.
func (s *Session) Snapshot() *uplinkv1.AgentMessage {
	s.view.mu.RLock()
	defer s.view.mu.RUnlock()
	snapshot := &uplinkv1.AgentMessage{Hello: s.member.hello, Placements: slices.Collect(maps.Values(s.member.placements))}
	for _, slot := range s.member.slots {
		snapshot.Fleets = append(snapshot.Fleets, slot.Counts())
	}
	return snapshot
}

// Silence marks the cluster silent until the session's next message.
func (s *Session) Silence() {
	s.view.mu.Lock()
	defer s.view.mu.Unlock()
	if s.member.session == s {
		s.view.silence(s.member)
	}
}

// End marks the cluster silent until its next session.
func (s *Session) End() {
	s.view.mu.Lock()
	defer s.view.mu.Unlock()
	if s.member.session == s {
		s.member.session = nil
		s.view.silence(s.member)
	}
}

// recall gives a cluster that has not reported to this hub its stored counts.
func (v *View) recall(cluster string, snapshot *uplinkv1.AgentMessage, heard time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if member, ok := v.members[cluster]; ok && member.sessionID == 0 {
		v.replace(member, snapshot)
		member.lastHeard.Store(&heard)
	}
}

func (v *View) replace(member *Member, snapshot *uplinkv1.AgentMessage) {
	kept := make(map[Key]bool, len(snapshot.GetFleets()))
	for _, fleet := range snapshot.GetFleets() {
		kept[Key{fleet.GetNamespace(), fleet.GetName()}] = true
	}
	for key := range member.slots {
		if !kept[key] {
			v.dropSlot(member, key)
		}
	}
	clear(member.placements)
	member.hello = snapshot.GetHello()
	v.events.Add(1)
	v.merge(member, snapshot)
}

func (v *View) merge(member *Member, message *uplinkv1.AgentMessage) {
	for _, name := range message.GetRemovedFleets() {
		v.dropSlot(member, Key{name.GetNamespace(), name.GetName()})
	}
	for _, fleet := range message.GetFleets() {
		v.putSlot(member, fleet)
	}
	for _, name := range message.GetRemovedPlacements() {
		delete(member.placements, Key{name.GetNamespace(), name.GetName()})
	}
	for _, placement := range message.GetPlacements() {
		v.putPlacement(member, placement)
	}
	if !member.Up() || len(message.GetRemovedPlacements()) > 0 {
		v.events.Add(1)
	}
	v.changed(member)
}

func (v *View) putPlacement(member *Member, status *uplinkv1.PlacementStatus) {
	key := v.sharedKey(Key{status.GetNamespace(), status.GetName()})
	if was := member.placements[key]; was.GetRevision() != status.GetRevision() || was.GetReleased() != status.GetReleased() ||
		was.GetProblem().GetRevision() != status.GetProblem().GetRevision() {
		v.events.Add(1)
	}
	status.Namespace, status.Name = key.Namespace, key.Name
	member.placements[key] = status
}

func (v *View) endSession(member *Member, cause error) {
	if member.session != nil {
		member.session.end(cause)
		member.session = nil
		v.silence(member)
	}
}

func (v *View) silence(member *Member) {
	if member.up.Swap(false) {
		member.silentSince = time.Now()
		v.events.Add(1)
		v.changed(member)
	}
}

func (m *Member) heard() {
	now := time.Now()
	m.lastHeard.Store(&now)
	m.silentSince = time.Time{}
	m.up.Store(true)
}
