package swarm

import (
	"strconv"
	"time"

	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// keptAttempts is how many of its latest attempts an agent is sure to remember.
const keptAttempts = 1024

// server is an attempt's. One with no fleet has ended, or was never allocated.
type server struct {
	fleet  *fleet
	number int
}

// attempts forgets the older of its two generations when the newer is full.
type attempts struct {
	newer, older map[string]server
	count        int
}

func (t *attempts) get(attempt string) (server, bool) {
	if s, ok := t.newer[attempt]; ok {
		return s, true
	}
	s, ok := t.older[attempt]
	return s, ok
}

func (t *attempts) put(attempt string, s server) {
	if t.count%keptAttempts == 0 {
		t.newer, t.older = map[string]server{}, t.newer
	}
	t.newer[attempt] = s
	t.count++
}

// perform answers at once, since there is nothing to write and games confirm at once.
func (a *Agent) perform(call *uplinkv1.Call) *uplinkv1.Result {
	s, known := a.attempts.get(call.GetAttempt())
	switch {
	case call.GetAllocate() != nil && !known:
		return a.allocate(call)
	case call.GetTakeBack() != nil:
		a.attempts.put(call.GetAttempt(), server{})
		if s.fleet != nil {
			s.fleet.allocated--
			a.report(s.fleet)
			return &uplinkv1.Result{Outcome: uplinkv1.Result_TAKEN_BACK}
		}
	case s.fleet != nil:
		return a.describe(s)
	}
	return &uplinkv1.Result{Outcome: uplinkv1.Result_ENDED}
}

func (a *Agent) allocate(call *uplinkv1.Call) *uplinkv1.Result {
	if time.Since(a.epoch) > call.GetDeadline().AsDuration() {
		return &uplinkv1.Result{Outcome: uplinkv1.Result_OVERLOADED, Message: "the deadline has passed"}
	}
	for _, selector := range call.GetAllocate().GetRequest().GetGameServerSelectors() {
		labels := selector.GetMatchLabels()
		if labels[labelFleet] == "" || selector.GetGameServerState() != allocationpb.GameServerSelector_READY ||
			len(selector.GetMatchExpressions())+len(selector.GetCounters())+len(selector.GetLists()) > 0 {
			return &uplinkv1.Result{Outcome: uplinkv1.Result_INVALID, Message: "a simulated cluster selects only Ready servers of a named fleet, by matchLabels"}
		}
		if f := a.fleets[fleetKey{call.GetNamespace(), labels[labelFleet]}]; f != nil && f.ready() > 0 && f.matches(labels) {
			f.allocated++
			a.report(f)
			s := server{fleet: f, number: a.attempts.count}
			a.attempts.put(call.GetAttempt(), s)
			return a.describe(s)
		}
	}
	return &uplinkv1.Result{Outcome: uplinkv1.Result_NO_CAPACITY}
}

func (a *Agent) describe(s server) *uplinkv1.Result {
	const address = "192.0.2.1"
	return &uplinkv1.Result{Outcome: uplinkv1.Result_ALLOCATED, Server: &allocationpb.AllocationResponse{
		GameServerName: s.fleet.name + "-" + strconv.Itoa(s.number), NodeName: a.name + "-node", Address: address,
		Addresses: []*allocationpb.AllocationResponse_GameServerStatusAddress{{Type: "ExternalIP", Address: address}},
		Ports:     []*allocationpb.AllocationResponse_GameServerStatusPort{{Name: "default", Port: 7000 + int32(s.number%1000)}},
		Metadata:  &allocationpb.AllocationResponse_GameServerMetadata{Labels: map[string]string{labelFleet: s.fleet.name}},
	}}
}
