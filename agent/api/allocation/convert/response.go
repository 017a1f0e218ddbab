package convert

import (
	"google.golang.org/protobuf/types/known/wrapperspb"
	corev1 "k8s.io/api/core/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
)

// ToResponse returns the response for an Allocated status.
func ToResponse(s *allocationv1.GameServerAllocationStatus) *allocationpb.AllocationResponse {
	r := &allocationpb.AllocationResponse{
		GameServerName: s.GameServerName,
		Address:        s.Address,
		NodeName:       s.NodeName,
		Source:         s.Source,
		Ports: mapSlice(s.Ports, func(p agonesv1.GameServerStatusPort) *allocationpb.AllocationResponse_GameServerStatusPort {
			return &allocationpb.AllocationResponse_GameServerStatusPort{Name: p.Name, Port: p.Port}
		}),
		Addresses: mapSlice(s.Addresses, func(a corev1.NodeAddress) *allocationpb.AllocationResponse_GameServerStatusAddress {
			return &allocationpb.AllocationResponse_GameServerStatusAddress{Type: string(a.Type), Address: a.Address}
		}),
		Counters: mapValues(s.Counters, func(c agonesv1.CounterStatus) *allocationpb.AllocationResponse_CounterStatus {
			return &allocationpb.AllocationResponse_CounterStatus{Count: wrapperspb.Int64(c.Count), Capacity: wrapperspb.Int64(c.Capacity)}
		}),
		Lists: mapValues(s.Lists, func(l agonesv1.ListStatus) *allocationpb.AllocationResponse_ListStatus {
			return &allocationpb.AllocationResponse_ListStatus{Values: l.Values, Capacity: wrapperspb.Int64(l.Capacity)}
		}),
	}
	if s.Metadata != nil {
		r.Metadata = &allocationpb.AllocationResponse_GameServerMetadata{Labels: s.Metadata.Labels, Annotations: s.Metadata.Annotations}
	}
	return r
}

// ToStatus returns the Allocated status that a response stands for.
func ToStatus(r *allocationpb.AllocationResponse) allocationv1.GameServerAllocationStatus {
	s := allocationv1.GameServerAllocationStatus{
		State:          allocationv1.Allocated,
		GameServerName: r.GetGameServerName(),
		Address:        r.GetAddress(),
		NodeName:       r.GetNodeName(),
		Source:         r.GetSource(),
		Ports: mapSlice(r.GetPorts(), func(p *allocationpb.AllocationResponse_GameServerStatusPort) agonesv1.GameServerStatusPort {
			return agonesv1.GameServerStatusPort{Name: p.GetName(), Port: p.GetPort()}
		}),
		Addresses: mapSlice(r.GetAddresses(), func(a *allocationpb.AllocationResponse_GameServerStatusAddress) corev1.NodeAddress {
			return corev1.NodeAddress{Type: corev1.NodeAddressType(a.GetType()), Address: a.GetAddress()}
		}),
		Counters: mapValues(r.GetCounters(), func(c *allocationpb.AllocationResponse_CounterStatus) agonesv1.CounterStatus {
			return agonesv1.CounterStatus{Count: c.GetCount().GetValue(), Capacity: c.GetCapacity().GetValue()}
		}),
		Lists: mapValues(r.GetLists(), func(l *allocationpb.AllocationResponse_ListStatus) agonesv1.ListStatus {
			return agonesv1.ListStatus{Values: l.GetValues(), Capacity: l.GetCapacity().GetValue()}
		}),
	}
	if m := r.GetMetadata(); m != nil {
		s.Metadata = &allocationv1.Metadata{Labels: m.GetLabels(), Annotations: m.GetAnnotations()}
	}
	return s
}
