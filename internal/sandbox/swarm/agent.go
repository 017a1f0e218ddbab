package swarm

import (
	"errors"
	"sync"
	"time"

	"github.com/regatta-dev/regatta/internal/wait"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// Agent is one cluster. It is safe for concurrent use.
type Agent struct {
	name  string
	epoch time.Time // of the clock that the hub is told
	// changed is notified when there is news that no result is waiting for.
	changed wait.Signal

	mu       sync.Mutex
	err      error
	fleets   map[fleetKey]*fleet
	attempts attempts
	// What the hub has yet to hear.
	unsent  []*fleet
	results []*uplinkv1.Result
}

func newAgent(name string, cfg Config) *Agent {
	a := &Agent{
		name: name, epoch: time.Now(), changed: wait.NewSignal(),
		err: errors.New("the hub has yet to answer"), fleets: map[fleetKey]*fleet{},
	}
	for _, name := range cfg.Fleets {
		a.fleet(fleetKey{cfg.Namespace, name}).size = size{buffer: cfg.Ready, max: handMadeMax}
	}
	return a
}

// Name returns the cluster's name.
func (a *Agent) Name() string { return a.name }

// Err says why the agent has no stream that the hub has accepted, or returns nil.
func (a *Agent) Err() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.err
}

// StartMatch allocates a server without the hub, as a matchmaker in the cluster
// would. It returns the fleet's Allocated count, or false if none is Ready.
func (a *Agent) StartMatch(namespace, name string) (allocated int32, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	f := a.fleets[fleetKey{namespace, name}]
	if f == nil || f.ready() == 0 {
		return 0, false
	}
	f.allocated++
	a.report(f)
	a.changed.Notify()
	return f.allocated, true
}

func (a *Agent) setErr(err error) (before error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	before, a.err = a.err, err
	return before
}

func (a *Agent) fleet(key fleetKey) *fleet {
	if a.fleets[key] == nil {
		a.fleets[key] = newFleet(key)
	}
	return a.fleets[key]
}

func (a *Agent) report(f *fleet) {
	if !f.unsent {
		f.unsent, a.unsent = true, append(a.unsent, f)
	}
}

func (a *Agent) receive(message *uplinkv1.HubMessage) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.err = nil
	for _, call := range message.GetCalls() {
		result := a.perform(call)
		result.Id, a.results = call.GetId(), append(a.results, result)
	}
	for _, placement := range message.GetPlacements() {
		f := a.fleet(fleetKey{placement.GetNamespace(), placement.GetName()})
		f.place(placement)
		a.report(f)
		a.changed.Notify()
	}
}

// snapshot returns a stream's first message.
func (a *Agent) snapshot() *uplinkv1.AgentMessage {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unsent, a.results = nil, nil
	message := &uplinkv1.AgentMessage{Hello: &uplinkv1.Hello{AgentVersion: "simulated"}}
	for _, f := range a.fleets {
		f.addTo(message)
	}
	return message
}

// news returns what has happened since the last message.
func (a *Agent) news() *uplinkv1.AgentMessage {
	a.mu.Lock()
	defer a.mu.Unlock()
	message := &uplinkv1.AgentMessage{Results: a.results}
	for _, f := range a.unsent {
		f.addTo(message)
	}
	a.unsent, a.results = a.unsent[:0], nil
	return message
}
