package hub_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	allocationpb "github.com/regatta-dev/regatta/proto/allocation"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// Only the count that precedes decoding leaves out how many items there were.
const uncounted = ": Too many: must have at most "

func TestEveryRESTRouteRefusesABodyOverItsLimitsUndecoded(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	for path, tc := range map[string]struct{ list, items, bytes string }{
		"/v1/allocate":          {"selectors", "64", "1048576"},
		"/v1/explain":           {"players", "1000", "1048576"},
		"/gameserverallocation": {"gameServerSelectors", "64", "1048576"},
		"/v1/policies:apply":    {"files", "10000", "4194304"},
		"/v1/policies:plan":     {"files", "10000", "4194304"},
		"/v1/tokens":            {"namespaces", "10000", "1048576"},
		"/v1/clusters:control":  {"names", "10000", "1048576"},
	} {
		for count, want := range map[int]struct {
			code int
			text string
		}{
			300_000:   {http.StatusBadRequest, tc.list + uncounted + tc.items + " items"},
			2_600_000: {http.StatusRequestEntityTooLarge, tc.bytes + " bytes"},
		} {
			code, body := h.rest(true, path, `{"`+tc.list+`": [`+strings.Repeat(`"",`, count)+`""]}`, nil)
			if code != want.code || !strings.Contains(body, strings.ReplaceAll(want.text, " ", "")) {
				t.Errorf("%s with %d %s got %d %s, want %v", path, count, tc.list, code, body, want)
			}
		}
	}
}

func TestEveryGRPCMethodRefusesARequestOverItsLimitsUndecoded(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	const many = 400_000
	ours := &hubv1.AllocateRequest{Selectors: slices.Repeat([]*hubv1.Selector{{}}, many)}
	theirs := &allocationpb.AllocationRequest{GameServerSelectors: slices.Repeat([]*allocationpb.GameServerSelector{{}}, many)}
	cert := must(h.enrol(h.joinToken("eu"), newKey()))
	conn := h.dial(h.adminToken, cert)
	for method, request := range map[string]proto.Message{
		hubv1.Allocator_Allocate_FullMethodName:                ours,
		hubv1.Allocator_Explain_FullMethodName:                 ours,
		allocationpb.AllocationService_Allocate_FullMethodName: theirs,
		uplinkv1.Uplink_Allocate_FullMethodName:                &uplinkv1.ForwardedRequest{Request: theirs},
		hubv1.PolicyService_Apply_FullMethodName:               &hubv1.ApplyRequest{Files: slices.Repeat([]*hubv1.PolicyFile{{}}, many)},
		hubv1.Tokens_CreateToken_FullMethodName:                &hubv1.CreateTokenRequest{Namespaces: make([]string, many)},
	} {
		if err := conn.Invoke(t.Context(), method, request, &emptypb.Empty{}); status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), uncounted) {
			t.Errorf("%s got %.200v", method, err)
		}
	}
	snapshot := &uplinkv1.AgentMessage{Sequence: 1, Fleets: slices.Repeat([]*hubv1.FleetCounts{{}}, many)}
	if err := h.speak(cert, snapshot); !strings.Contains(err.Error(), "fleets"+uncounted+"5000") {
		t.Errorf("a cluster's stream ended with %.200v", err)
	}
}
