package store

import "time"

const (
	// electionTime is how much longer an etcd of several members may be silent. With
	// etcd's defaults an election starts within 2 s, and each split vote costs as much again.
	electionTime = 8 * time.Second
	// maxQuiet is the longest that a replica which runs and has a network hears nobody. An idle agent speaks once a second.
	maxQuiet = 1800 * time.Millisecond
	// minReplicaTimeout keeps a replica's verdict from outrunning its evidence. It outlasts
	// maxQuiet, and the age of what a peer that has etcd last said.
	minReplicaTimeout = 2 * time.Second
	// meetingTime is how long replicas take to find each other after a partition.
	meetingTime = 5 * time.Second
)

// State is what etcd can do for this replica.
type State int

// The states of etcd. Only a hub with replicas is ever CutOff or Unsure.
const (
	// Up lasts through an election, and while another member is being found.
	Up State = iota
	// Full is an etcd that reads and deletes, and stores nothing.
	Full
	// CutOff is an etcd that answers another replica, and not this one.
	CutOff
	// Unsure is an etcd that does not answer a replica which may be to blame itself:
	// one that hears nobody, or has only just resumed or regained its network.
	Unsure
	// Away is an etcd that is lost for everyone, as far as this replica can tell.
	Away
)

// evidence is what a replica knows of etcd, and of its own network. Its silences and spans end now.
type evidence struct {
	// timeout is how long etcd may be silent beyond any election, which oneMember rules out.
	timeout   time.Duration
	oneMember bool
	full      bool
	// excused says that this process keeps its embedded etcd busy itself.
	excused bool
	// silence is how long this replica has waited for etcd. Its own pauses do not count.
	silence time.Duration

	// replicated says that there may be other replicas. Without it, the rest means nothing.
	replicated bool
	// peerSilence is the time since etcd last answered any other replica that has said so.
	peerSilence time.Duration
	// quiet is the time since anybody was heard: etcd, a replica or an agent. A pause is quiet too.
	quiet time.Duration
	// connected is the time since the last quiet spell of more than maxQuiet.
	connected time.Duration
}

// judge tells the loss of etcd from this replica's own trouble. The difference matters because a
// replica that takes etcd for Away keeps request ids in memory, where no other replica finds them.
func judge(e evidence) State {
	allowed := e.timeout
	if !e.oneMember {
		allowed += electionTime
	}
	answers := e.silence < allowed || e.excused
	switch {
	case answers && e.full:
		return Full
	case answers:
		return Up
	case !e.replicated:
		return Away
	case e.peerSilence < allowed:
		return CutOff
	case e.quiet > maxQuiet, e.connected < max(allowed, meetingTime):
		return Unsure
	}
	return Away
}
