package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GameServer is one dedicated game server, run in one Pod.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=gs
// +kubebuilder:subresource:scale:specpath=.spec.immutableReplicas,statuspath=.status.immutableReplicas
// +kubebuilder:selectablefield:JSONPath=.status.state
// +kubebuilder:selectablefield:JSONPath=.status.nodeName
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=.status.state
// +kubebuilder:printcolumn:name=Address,type=string,JSONPath=.status.address
// +kubebuilder:printcolumn:name=Port,type=string,JSONPath=`.status.ports[0].port`
// +kubebuilder:printcolumn:name=Node,type=string,JSONPath=.status.nodeName
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
// +kubebuilder:printcolumn:name=Reason,type=string,priority=1,JSONPath=`.metadata.annotations.regatta\.dev/reason`
type GameServer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec GameServerSpec `json:"spec"`
	// Status is no subresource, so that one write can change it and the metadata together.
	// +optional
	Status GameServerStatus `json:"status"`
}

// GameServerList is a list of servers.
//
// +kubebuilder:object:root=true
type GameServerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []GameServer `json:"items"`
}

// GameServerTemplateSpec describes the servers of a set or Fleet.
type GameServerTemplateSpec struct {
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec GameServerSpec `json:"spec"`
}

// A spec is stored as written, so its schema allows the 0 or "" that stands for "left out".

// GameServerSpec describes a server. It is read once, when the Pod is built.
type GameServerSpec struct {
	// Container names the game container. It is needed when the Pod has several.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$`
	Container string `json:"container,omitempty"`
	// Ports are the ports that players connect to.
	Ports []GameServerPort `json:"ports,omitempty"`
	// Health says how often the game must ping the SDK server.
	// +optional
	Health Health `json:"health"`
	// Scheduling is Packed (the default) or Distributed.
	Scheduling SchedulingStrategy `json:"scheduling,omitempty"`
	// SDKServer configures the sidecar.
	// +optional
	SDKServer SDKServer `json:"sdkServer"`
	// Template describes the Pod. Its fields are checked once, at admission.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Template corev1.PodTemplateSpec `json:"template"`
	// Players is refused: track players with a list.
	Players *PlayersSpec `json:"players,omitempty"`
	// Counters declares the server's counters and their first values.
	// +kubebuilder:validation:MaxProperties=1000
	Counters map[string]CounterStatus `json:"counters,omitempty"`
	// Lists declares the server's lists and their first values.
	// +kubebuilder:validation:MaxProperties=1000
	Lists map[string]ListStatus `json:"lists,omitempty"`
	// Eviction says when Kubernetes may evict the Pod.
	Eviction *Eviction `json:"eviction,omitempty"`
	// ImmutableReplicas is always 1. It lets a disruption budget cover the Pod.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1
	ImmutableReplicas int32 `json:"immutableReplicas,omitempty"`
}

// GameServerPort is one port of a server.
type GameServerPort struct {
	// Name identifies the port in the status.
	Name string `json:"name,omitempty"`
	// Range names the range that a Dynamic or Passthrough port is drawn from.
	Range string `json:"range,omitempty"`
	// PortPolicy is Dynamic (the default), Static, Passthrough or None.
	PortPolicy PortPolicy `json:"portPolicy,omitempty"`
	// Container names the container that listens. It defaults to the game container.
	Container string `json:"container,omitempty"`
	// ContainerPort is the port that the container listens on.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	ContainerPort int32 `json:"containerPort,omitempty"`
	// HostPort is the port on the node. Give it only with the Static policy.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	HostPort int32 `json:"hostPort,omitempty"`
	// Protocol is UDP (the default), TCP, or TCPUDP for both on one number.
	// +kubebuilder:validation:Enum="";UDP;TCP;TCPUDP
	Protocol corev1.Protocol `json:"protocol,omitempty"`
}

// Drawn reports whether the agent picks the host port.
func (p GameServerPort) Drawn() bool {
	return p.PortPolicy == PortPolicyDynamic || p.PortPolicy == PortPolicyPassthrough
}

// PortPolicy says where a port's number on the node comes from.
//
// +kubebuilder:validation:Enum="";Dynamic;Static;Passthrough;None
type PortPolicy string

// The port policies.
const (
	// PortPolicyDynamic maps a host port from the range to the container port.
	PortPolicyDynamic PortPolicy = "Dynamic"
	// PortPolicyStatic maps the given host port to the container port.
	PortPolicyStatic PortPolicy = "Static"
	// PortPolicyPassthrough uses one number from the range on the node and in the container.
	PortPolicyPassthrough PortPolicy = "Passthrough"
	// PortPolicyNone opens no host port.
	PortPolicyNone PortPolicy = "None"
)

const (
	// ProtocolTCPUDP asks for a TCP and a UDP port with the same number.
	ProtocolTCPUDP corev1.Protocol = "TCPUDP"
	// DefaultPortRange is the range of a port that names none.
	DefaultPortRange = "default"
)

// Health configures the check on a game's pings.
type Health struct {
	// Disabled turns the check off.
	Disabled bool `json:"disabled,omitempty"`
	// InitialDelaySeconds is the time from the game's start to the first check. The default is 5.
	// +kubebuilder:validation:Minimum=0
	InitialDelaySeconds int32 `json:"initialDelaySeconds,omitempty"`
	// PeriodSeconds is the longest time between two pings. The default is 5.
	// +kubebuilder:validation:Minimum=0
	PeriodSeconds int32 `json:"periodSeconds,omitempty"`
	// FailureThreshold is how many periods in a row may pass without a ping. The default is 3.
	// +kubebuilder:validation:Minimum=0
	FailureThreshold int32 `json:"failureThreshold,omitempty"`
}

// SchedulingStrategy says how servers are spread over nodes.
//
// +kubebuilder:validation:Enum="";Packed;Distributed
type SchedulingStrategy string

// The scheduling strategies.
const (
	// Packed fills few nodes, so that a cluster can shrink.
	Packed SchedulingStrategy = "Packed"
	// Distributed leaves the spread to Kubernetes.
	Distributed SchedulingStrategy = "Distributed"
)

// SDKServer configures the sidecar.
type SDKServer struct {
	// LogLevel is Error, Info (the default), Debug or Trace.
	// +kubebuilder:validation:Enum="";Error;Info;Debug;Trace
	LogLevel string `json:"logLevel,omitempty"`
	// GRPCPort is where the game reaches the SDK over gRPC. The default is 9357.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	GRPCPort int32 `json:"grpcPort,omitempty"`
	// HTTPPort is where the game reaches the SDK over REST. The default is 9358.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	HTTPPort int32 `json:"httpPort,omitempty"`
}

// HealthPort is where the SDK server answers probes: the first port, from
// SidecarHealthPort up, that the SDK itself does not use.
func (s SDKServer) HealthPort() int32 {
	port := int32(SidecarHealthPort)
	for port == s.GRPCPort || port == s.HTTPPort {
		port++
	}
	return port
}

// Eviction says when Kubernetes may evict a server's Pod.
type Eviction struct {
	// Safe is Never (the default), OnUpgrade or Always.
	Safe EvictionSafe `json:"safe,omitempty"`
}

// EvictionSafe names who may evict a Pod.
//
// +kubebuilder:validation:Enum="";Always;OnUpgrade;Never
type EvictionSafe string

// The eviction settings.
const (
	// EvictionSafeAlways lets drains and the cluster autoscaler evict.
	EvictionSafeAlways EvictionSafe = "Always"
	// EvictionSafeOnUpgrade lets drains evict, but not the cluster autoscaler.
	EvictionSafeOnUpgrade EvictionSafe = "OnUpgrade"
	// EvictionSafeNever lets neither evict.
	EvictionSafeNever EvictionSafe = "Never"
)

// PlayersSpec configures player tracking, which is not offered.
type PlayersSpec struct {
	// +kubebuilder:validation:Minimum=0
	InitialCapacity int64 `json:"initialCapacity,omitempty"`
}

// CounterStatus is a number between 0 and a capacity.
type CounterStatus struct {
	// +optional
	// +kubebuilder:default=0
	// +kubebuilder:validation:Minimum=0
	Count int64 `json:"count"`
	// +optional
	// +kubebuilder:default=1000
	// +kubebuilder:validation:Minimum=0
	Capacity int64 `json:"capacity"`
}

// ListStatus is an ordered set of strings with a capacity.
type ListStatus struct {
	// +optional
	// +kubebuilder:default=1000
	// +kubebuilder:validation:Minimum=0
	Capacity int64 `json:"capacity"`
	// +optional
	// +kubebuilder:default={}
	Values []string `json:"values"`
}

// DefaultCapacity is the capacity that the API server gives a counter or list
// whose manifest names none. It is also the default limit on a list's capacity.
const DefaultCapacity = 1000

// GameServerStatus is what is known of a running server.
type GameServerStatus struct {
	// State is the server's place in its lifecycle. A state that a client writes is acted on.
	// +optional
	State GameServerState `json:"state"`
	// Ports are the ports that players connect to, in the order of the spec.
	Ports []GameServerStatusPort `json:"ports,omitempty"`
	// Address is the node's best address.
	// +optional
	Address string `json:"address"`
	// Addresses are all addresses of the node, then those of the Pod.
	Addresses []corev1.NodeAddress `json:"addresses,omitempty"`
	// NodeName names the node that runs the Pod.
	// +optional
	NodeName string `json:"nodeName"`
	// ReservedUntil is the end of a timed reservation.
	// +optional
	// +nullable
	ReservedUntil *metav1.Time `json:"reservedUntil"`
	// Players is never set by Regatta.
	// +nullable
	Players *PlayerStatus `json:"players,omitempty"`
	// Counters are the live values of the counters that the spec declares.
	// +kubebuilder:validation:MaxProperties=1000
	Counters map[string]CounterStatus `json:"counters,omitempty"`
	// Lists are the live values of the lists that the spec declares.
	// +kubebuilder:validation:MaxProperties=1000
	Lists map[string]ListStatus `json:"lists,omitempty"`
	// Eviction is the eviction setting in force.
	Eviction *Eviction `json:"eviction,omitempty"`
	// ImmutableReplicas is always 1.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1
	ImmutableReplicas int32 `json:"immutableReplicas,omitempty"`
}

// GameServerStatusPort is a port that players connect to.
type GameServerStatusPort struct {
	Name string `json:"name,omitempty"`
	Port int32  `json:"port"`
}

// PlayerStatus is what player tracking stored, on a server that Agones made.
type PlayerStatus struct {
	Count    int64    `json:"count,omitempty"`
	Capacity int64    `json:"capacity,omitempty"`
	IDs      []string `json:"ids,omitempty"`
}

// AddressPodIP is the type of a Pod's address in GameServerStatus.Addresses.
const AddressPodIP corev1.NodeAddressType = "PodIP"
