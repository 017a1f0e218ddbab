package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// PolicyType names a way to size a Fleet. The field of the same name, in lower
// case, holds its settings.
type PolicyType string

// The policy types. Wasm is recognised only to be refused.
const (
	PolicyBuffer   PolicyType = "Buffer"
	PolicyWebhook  PolicyType = "Webhook"
	PolicyCounter  PolicyType = "Counter"
	PolicyList     PolicyType = "List"
	PolicySchedule PolicyType = "Schedule"
	PolicyChain    PolicyType = "Chain"
	PolicyWasm     PolicyType = "Wasm"
)

// A CRD's schema cannot be recursive, so each level of nesting is a type of its
// own: a Policy may hold a chain, a ChainEntry a schedule, and a Rule neither.

// Policy is a Rule, a schedule or a chain.
//
// +kubebuilder:validation:XValidation:rule="self.type != 'Buffer' || !has(self.buffer) || has(self.buffer.bufferSize)",message="is required",fieldPath=".buffer.bufferSize",reason=FieldValueRequired
type Policy struct {
	Rule `json:",inline"`

	Schedule *SchedulePolicy `json:"schedule,omitempty"`
	// Chain is tried in order, and the first entry that yields a size wins.
	Chain []ChainEntry `json:"chain,omitempty"`
}

// ChainEntry is a Rule or a schedule in a chain.
//
// +kubebuilder:validation:XValidation:rule="self.type != 'Buffer' || !has(self.buffer) || has(self.buffer.bufferSize)",message="is required",fieldPath=".buffer.bufferSize",reason=FieldValueRequired
type ChainEntry struct {
	// ID is unique in the chain. It defaults to the entry's index.
	ID   string `json:"id,omitempty"`
	Rule `json:",inline"`

	Schedule *SchedulePolicy `json:"schedule,omitempty"`
}

// Rule computes a size.
type Rule struct {
	Type    PolicyType      `json:"type"`
	Buffer  *BufferPolicy   `json:"buffer,omitempty"`
	Webhook *WebhookPolicy  `json:"webhook,omitempty"`
	Counter *CapacityPolicy `json:"counter,omitempty"`
	List    *CapacityPolicy `json:"list,omitempty"`
	// Wasm is not offered. The field exists so that the refusal can say so.
	// +kubebuilder:pruning:PreserveUnknownFields
	Wasm *runtime.RawExtension `json:"wasm,omitempty"`
}

// BufferPolicy keeps spare servers beside the Allocated ones.
type BufferPolicy struct {
	// BufferSize is a number of spare servers, or their percentage of the Fleet.
	// Only inside a schedule may it be left out, and is then 0.
	// +optional
	BufferSize intstr.IntOrString `json:"bufferSize"`
	// +optional
	MinReplicas int32 `json:"minReplicas"`
	MaxReplicas int32 `json:"maxReplicas"`
}

// CapacityPolicy keeps free room in a counter or list, summed over the Fleet.
type CapacityPolicy struct {
	// Key names a counter or list of the Fleet's template.
	Key string `json:"key"`
	// BufferSize is an amount of free room, or its percentage of the capacity.
	BufferSize intstr.IntOrString `json:"bufferSize"`
	// +optional
	MinCapacity int64 `json:"minCapacity"`
	MaxCapacity int64 `json:"maxCapacity"`
}

// WebhookPolicy asks an HTTP endpoint for the size. It has a URL or a Service.
type WebhookPolicy struct {
	URL     *string           `json:"url,omitempty"`
	Service *ServiceReference `json:"service,omitempty"`
	// CABundle is PEM that replaces the system's roots. With it, a Service is
	// called over HTTPS. It is in base64, and may be empty.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=string
	CABundle []byte `json:"caBundle,omitempty"`
}

// ServiceReference locates a webhook in the cluster.
type ServiceReference struct {
	Name string `json:"name"`
	// Namespace defaults to the autoscaler's.
	Namespace string  `json:"namespace,omitempty"`
	Path      *string `json:"path,omitempty"`
	// Port defaults to 8000.
	Port *int32 `json:"port,omitempty"`
}

// SchedulePolicy applies a Rule at certain times.
type SchedulePolicy struct {
	// +optional
	Between Between `json:"between,omitzero"`
	// +optional
	ActivePeriod ActivePeriod `json:"activePeriod,omitzero"`
	Policy       Rule         `json:"policy"`
}

// Between bounds a schedule. Either end may be left open.
type Between struct {
	// +optional
	// +nullable
	Start metav1.Time `json:"start,omitzero"`
	// +optional
	// +nullable
	End metav1.Time `json:"end,omitzero"`
}

// ActivePeriod makes a schedule recur. Unless both StartCron and Duration are
// given, the schedule is active throughout its bounds.
type ActivePeriod struct {
	// Timezone is the IANA zone of StartCron. It defaults to UTC.
	Timezone string `json:"timezone,omitempty"`
	// StartCron has five fields, or is a descriptor such as @daily.
	StartCron string `json:"startCron,omitempty"`
	// Duration is how long each period lasts, such as 2h30m.
	Duration string `json:"duration,omitempty"`
}
