package v1

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// Annotations that a caller may set on a GameServerAllocation itself.
const (
	// AnnotationRequestID makes repeats of the request get the same server.
	AnnotationRequestID = "regatta.dev/request-id"
	// AnnotationWait is how long the request may wait for a server, such as "30s".
	AnnotationWait = "regatta.dev/wait"
	// AnnotationConfirm is how long to hold the reply for a game's confirmation
	// before trying another server.
	AnnotationConfirm = "regatta.dev/confirm"
	// AnnotationClaimDeadline is how long the game has to confirm, after the
	// reply, before the server is taken back.
	AnnotationClaimDeadline = "regatta.dev/claim-deadline"
)

// GameServerAllocation asks for one server. The reply to its creation carries the result.
//
// +kubebuilder:object:root=true
type GameServerAllocation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   GameServerAllocationSpec   `json:"spec"`
	Status GameServerAllocationStatus `json:"status,omitzero"`
}

// GameServerAllocationSpec says which server to take, and what to change on it.
type GameServerAllocationSpec struct {
	MultiClusterSetting MultiClusterSetting `json:"multiClusterSetting"`
	// Selectors are tried in order; the first with a match wins.
	Selectors []GameServerSelector `json:"selectors,omitempty"`
	// Preferred, then Required, are the older way to fill an empty Selectors.
	Preferred []GameServerSelector `json:"preferred,omitempty"`
	Required  GameServerSelector   `json:"required"`
	// Scheduling is Packed (the default) or Distributed.
	Scheduling agonesv1.SchedulingStrategy `json:"scheduling,omitempty"`
	// Priorities rank the matches by free room; later entries break ties.
	Priorities []agonesv1.Priority `json:"priorities,omitempty"`
	// Metadata is merged into the chosen server.
	Metadata Metadata `json:"metadata"`
	// Counters and Lists change those of the chosen server, by name.
	Counters map[string]CounterAction `json:"counters,omitempty"`
	Lists    map[string]ListAction    `json:"lists,omitempty"`
}

// MultiClusterSetting lets the request be served by another cluster.
type MultiClusterSetting struct {
	Enabled bool `json:"enabled,omitempty"`
	// PolicySelector chooses GameServerAllocationPolicies. Empty chooses all.
	PolicySelector metav1.LabelSelector `json:"policySelector"`
}

// GameServerSelector matches a server for which all its parts hold.
type GameServerSelector struct {
	metav1.LabelSelector `json:",inline"`

	// GameServerState is Ready (the default), or Allocated to re-allocate a server in use.
	GameServerState agonesv1.GameServerState   `json:"gameServerState,omitempty"`
	Counters        map[string]CounterSelector `json:"counters,omitempty"`
	Lists           map[string]ListSelector    `json:"lists,omitempty"`
}

// CounterSelector bounds a counter's count and free room, inclusively. A maximum of 0 is no bound.
type CounterSelector struct {
	MinCount     int64 `json:"minCount"`
	MaxCount     int64 `json:"maxCount"`
	MinAvailable int64 `json:"minAvailable"`
	MaxAvailable int64 `json:"maxAvailable"`
}

// ListSelector bounds a list's free room, inclusively. A maximum of 0 is no bound.
type ListSelector struct {
	// ContainsValue, unless empty, must be in the list.
	ContainsValue string `json:"containsValue"`
	MinAvailable  int64  `json:"minAvailable"`
	MaxAvailable  int64  `json:"maxAvailable"`
}

// Metadata is a server's labels and annotations, or some to add to them.
type Metadata struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// The actions on a counter.
const (
	Increment = "Increment"
	Decrement = "Decrement"
)

// CounterAction sets the capacity, then moves the count, keeping it between 0 and the capacity.
type CounterAction struct {
	// Action is Increment or Decrement. It comes with Amount.
	Action   *string `json:"action,omitempty"`
	Amount   *int64  `json:"amount,omitempty"`
	Capacity *int64  `json:"capacity,omitempty"`
}

// ListAction sets the capacity, adds the new values that fit, then deletes.
type ListAction struct {
	AddValues    []string `json:"addValues,omitempty"`
	Capacity     *int64   `json:"capacity,omitempty"`
	DeleteValues []string `json:"deleteValues,omitempty"`
}

// State is the outcome of an allocation.
type State string

// The outcomes of an allocation.
const (
	// Allocated means that the server is stored as Allocated.
	Allocated State = "Allocated"
	// UnAllocated means that no server matched.
	UnAllocated State = "UnAllocated"
	// Contention means that other writers kept changing the chosen servers.
	Contention State = "Contention"
)

// SourceLocal is the Source of a server in the cluster that was asked.
const SourceLocal = "local"

// GameServerAllocationStatus is the outcome, and the server as the allocation left it.
type GameServerAllocationStatus struct {
	State          State                           `json:"state"`
	GameServerName string                          `json:"gameServerName"`
	Ports          []agonesv1.GameServerStatusPort `json:"ports,omitempty"`
	Address        string                          `json:"address,omitempty"`
	Addresses      []corev1.NodeAddress            `json:"addresses,omitempty"`
	NodeName       string                          `json:"nodeName,omitempty"`
	// Source is SourceLocal, another allocator's host:port, or the name of the cluster that the hub chose.
	Source   string                            `json:"source"`
	Metadata *Metadata                         `json:"metadata,omitempty"`
	Counters map[string]agonesv1.CounterStatus `json:"counters,omitempty"`
	Lists    map[string]agonesv1.ListStatus    `json:"lists,omitempty"`
}

// Default fills in what the allocation leaves out.
func (a *GameServerAllocation) Default() { a.Spec.Default() }

// Default fills in what the spec leaves out. Afterwards Selectors is never
// empty, and Preferred and Required have no further say.
func (s *GameServerAllocationSpec) Default() {
	s.Scheduling = cmp.Or(s.Scheduling, agonesv1.Packed)
	for i := range s.Priorities {
		s.Priorities[i].Order = cmp.Or(s.Priorities[i].Order, agonesv1.Ascending)
	}
	for i := range s.Preferred {
		s.Preferred[i].defaultState()
	}
	if len(s.Selectors) == 0 {
		s.Required.defaultState()
		s.Selectors = append(slices.Clone(s.Preferred), s.Required)
	}
	for i := range s.Selectors {
		s.Selectors[i].defaultState()
	}
}

func (s *GameServerSelector) defaultState() {
	s.GameServerState = cmp.Or(s.GameServerState, agonesv1.StateReady)
}
