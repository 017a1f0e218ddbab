package links

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/regatta-dev/regatta/hub/internal/view"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const (
	heartbeat = 500 * time.Millisecond
	// callsPerMessage keeps a message of the largest calls within an agent's limit.
	callsPerMessage = 32
)

func (k *link) send() {
	tick := time.NewTicker(heartbeat)
	defer tick.Stop()
	// The first message, though it holds only a probe, tells the agent that it was accepted.
	message := &uplinkv1.HubMessage{}
	for told := time.Duration(0); ; {
		k.addProbe(message, time.Now())
		if patience := k.agentPatience + k.allowance(); k.agentPatience > 0 && patience != told {
			message.Patience, told = durationpb.New(patience), patience
		}
		message.Answered = k.answered.take(k.cluster)
		if err := k.stream.Send(message); err != nil {
			k.answered.add(k.cluster, message.GetAnswered()...)
			k.broke(err)
			return
		}
		select {
		case <-k.wire.Done():
		case <-k.wake:
			tick.Reset(heartbeat) // any message is as good as a heartbeat
		case <-tick.C:
		}
		if k.wire.Err() != nil { // calls that stay in the queue are known to be unsent
			return
		}
		message = k.nextMessage()
	}
}

// addProbe has the message time the link, if that is due. A call that names no attempt does nothing.
func (k *link) addProbe(message *uplinkv1.HubMessage, now time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if now.Before(k.roundTrip.due) {
		return
	}
	k.lastCall++
	k.roundTrip.begin(k.lastCall, now)
	message.Calls = append(message.Calls, &uplinkv1.Call{Id: k.lastCall, Deadline: durationpb.New(k.clock.at(now.Add(probeInterval)))})
}

func (k *link) nextMessage() *uplinkv1.HubMessage {
	k.mu.Lock()
	defer k.mu.Unlock()
	count := min(len(k.calls), callsPerMessage)
	message := &uplinkv1.HubMessage{Calls: slices.Clone(k.calls[:count])}
	k.calls = slices.Delete(k.calls, 0, count)
	for key, placement := range k.placements {
		// One at a time, because each may be large.
		message.Placements = []*uplinkv1.Placement{placement}
		delete(k.placements, key)
		break
	}
	if !k.demandSent {
		message.Demand, k.demandSent = k.totalDemand(), true
	}
	if len(k.calls)+len(k.placements) > 0 {
		k.wakeSender()
	}
	return message
}

// totalDemand adds up the requests that wait at every replica.
func (k *link) totalDemand() *uplinkv1.Demand {
	total := map[view.Key]int32{}
	maps.Copy(total, k.demand)
	for r := range k.relays {
		for _, fleet := range r.demand.GetFleets() {
			total[view.Key{Namespace: fleet.GetNamespace(), Name: fleet.GetName()}] += fleet.GetWaiting()
		}
	}
	demand := &uplinkv1.Demand{}
	for key, waiting := range total {
		demand.Fleets = append(demand.Fleets, &uplinkv1.Demand_Fleet{Namespace: key.Namespace, Name: key.Name, Waiting: waiting})
	}
	return demand
}

func (k *link) wakeSender() {
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

func (k *link) place(placement *uplinkv1.Placement) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.silent || k.closed {
		return false
	}
	k.queuePlacement(placement)
	return true
}

func (k *link) queuePlacement(placement *uplinkv1.Placement) {
	k.placements[view.Key{Namespace: placement.GetNamespace(), Name: placement.GetName()}] = placement
	k.wakeSender()
}

func (k *link) setDemand(demand map[view.Key]int32) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !maps.Equal(demand, k.demand) {
		k.demand, k.demandSent = demand, false
		k.wakeSender()
	}
}
