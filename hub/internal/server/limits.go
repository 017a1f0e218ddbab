package server

import (
	"strings"

	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/internal/alloc"
	"github.com/regatta-dev/regatta/internal/bounds"
	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	peerv1 "github.com/regatta-dev/regatta/proto/regatta/peer/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const (
	// maxMessage is the largest request of any API; a snapshot is the largest need.
	maxMessage = 8 << 20
	// maxPolicyRequest holds the 1 MiB of one apply, however JSON escapes it, and its files' names.
	maxPolicyRequest = 4 << 20
	maxOtherRequest  = 1 << 20
	maxItems         = 10_000
	// maxReportObjects is more than a snapshot of real fleets can hold within maxMessage.
	maxReportObjects = maxMessage / 16
)

// The limits of each kind of request.
var (
	allocationLimits = alloc.WireLimits()
	policyLimits     = bounds.Limits{Bytes: maxPolicyRequest, Items: maxItems, Objects: 2 * maxItems}
	reportLimits     = bounds.Limits{
		Bytes: maxMessage, Items: maxReportObjects, Objects: maxReportObjects,
		Fields: bounds.Fields{"fleets": {Items: view.MaxFleets}, "placements": {Items: view.MaxFleets}},
	}
	// A record of many players is mostly small objects. Agents send half as many bytes, so none is refused for its last record.
	recordLimits  = bounds.Limits{Bytes: 2 << 20, Items: 1 << 18, Objects: 1 << 19, Fields: bounds.Fields{"records": {Items: 500}}}
	restoreLimits = bounds.Limits{Bytes: maxMessage, Items: maxItems}
	otherLimits   = bounds.Limits{Bytes: maxOtherRequest, Items: maxItems, Objects: maxItems}
)

func limitsOfMethod(method string) bounds.Limits {
	switch method {
	case hubv1.Allocator_Allocate_FullMethodName, hubv1.Allocator_Explain_FullMethodName,
		allocationpb.AllocationService_Allocate_FullMethodName, uplinkv1.Uplink_Allocate_FullMethodName:
		return allocationLimits
	case hubv1.PolicyService_Apply_FullMethodName, hubv1.PolicyService_Plan_FullMethodName, hubv1.PolicyService_Delete_FullMethodName:
		return policyLimits
	case uplinkv1.Uplink_Connect_FullMethodName, peerv1.Peer_Relay_FullMethodName:
		return reportLimits
	case uplinkv1.Uplink_StoreRecords_FullMethodName:
		return recordLimits
	case hubv1.Backups_Restore_FullMethodName, hubv1.Backups_RestoreHistory_FullMethodName:
		return restoreLimits
	}
	return otherLimits
}

// limitsOfPath gives a path that it does not know the strictest limits, however the gateway may read it.
func limitsOfPath(path string) bounds.Limits {
	switch {
	case strings.HasPrefix(path, "/v1/policies:"):
		return policyLimits
	case path == "/v1/clusters:control", path == "/v1/tokens":
		return otherLimits
	}
	return allocationLimits
}
