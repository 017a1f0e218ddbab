package hub_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/regatta-dev/regatta/hub"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func player(milliseconds map[string]int) *hubv1.Player {
	p := &hubv1.Player{Latencies: map[string]*durationpb.Duration{}}
	for region, latency := range milliseconds {
		p.Latencies[region] = durationpb.New(time.Duration(latency) * time.Millisecond)
	}
	return p
}

// nearEU prefers eu to us, once the route is applied.
func nearEU() *hubv1.AllocateRequest {
	return &hubv1.AllocateRequest{Namespace: namespace, Route: "ranked", Players: []*hubv1.Player{player(map[string]int{"eu": 20, "us": 90})}}
}

// euAndUS returns a hub on which nearEU prefers the first agent.
func euAndUS(t *testing.T, inEU, inUS int32, changes ...func(*hub.Config)) (h *testHub, eu, us *testAgent) {
	h = startHub(t, changes...)
	h.applyRoute("fleets: [{name: arena}]", "eu", "us")
	return h, h.join("eu", fleets{"arena": inEU}), h.join("us", fleets{"arena": inUS})
}

func TestAllocationsInFlightAreSubtracted(t *testing.T) {
	t.Parallel()
	h, eu, us := euAndUS(t, 3, 5)
	// Neither answers yet. Between a report and its result a server is subtracted twice, so us could look empty.
	eu.do(func() { eu.stall = true })
	us.do(func() { us.stall = true })
	var answers []<-chan answer
	for range 8 {
		answers = append(answers, h.begin(t.Context(), nearEU()))
	}
	eventually(t, "every request to reach a cluster", func() bool { return len(eu.live()) == 3 && len(us.live()) == 5 })
	us.do(func() { us.stall = false })
	eu.do(func() {
		eu.stall = false
		if eu.asked != 3 {
			t.Errorf("eu was asked %d times for its 3 servers", eu.asked)
		}
	})
	for _, done := range answers {
		if got := <-done; got.err != nil {
			t.Error(got.err)
		}
	}
	h.mustFail(nearEU(), hubv1.Reason_NO_CAPACITY)
}

func TestAClusterThatTurnsOutEmptyIsPassedOver(t *testing.T) {
	t.Parallel()
	h, eu, _ := euAndUS(t, 0, 2)
	eu.do(func() { eu.claims = fleets{"arena": 5} })
	eventually(t, "eu's claim", func() bool { return h.eu().GetCounts().GetReady() == 5 })
	for _, id := range []string{"", "match"} {
		if server := h.mustAllocate(withID(nearEU(), id)); server.GetCluster() != "us" {
			t.Errorf("served from %s, want us", server.GetCluster())
		}
	}
	h.mustFail(withID(nearEU(), "late"), hubv1.Reason_NO_CAPACITY)
	if !eu.is(func() bool { return eu.asked == 3 })() {
		t.Error("eu was not asked exactly once by each request")
	}
}

func TestAClusterThatDoesNotAnswerIsPassedOverAndLeftWithNothing(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		id       string
		patience time.Duration
		fault    func(*testAgent)
	}{
		"cut off, with no id": {"", time.Second, func(a *testAgent) { a.mute = true }},
		"cut off, with an id": {"match", time.Second, func(a *testAgent) { a.mute = true }},
		"alive but too slow":  {"match", time.Minute, func(a *testAgent) { a.stall = true }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, eu, us := euAndUS(t, 5, 1, func(cfg *hub.Config) { cfg.AttemptTimeout = tc.patience })
			eu.do(func() { tc.fault(eu) })
			if server := h.mustAllocate(withID(nearEU(), tc.id)); server.GetCluster() != "us" {
				t.Errorf("served from %s, want us", server.GetCluster())
			}
			eventually(t, "the take-back", eu.is(func() bool { return len(eu.servers) == 1 && eu.servers[0].ended }))
			if live := us.live(); len(live) != 1 {
				t.Errorf("us holds %v, want the answered server", live)
			}
		})
	}
}

func TestAClusterThatLetAnAttemptTimeOutIsAvoidedThenUsedAgain(t *testing.T) {
	t.Parallel()
	h, eu, _ := euAndUS(t, 5, 5, func(cfg *hub.Config) { cfg.AttemptTimeout = time.Second })
	eu.do(func() { eu.mute = true })
	h.mustAllocate(nearEU())
	best := func() *hubv1.Verdict {
		return must(hubv1.NewAllocatorClient(h.admin).Explain(t.Context(), nearEU())).GetClusters()[0]
	}
	if first := best(); first.GetCluster() != "us" {
		t.Errorf("after a time-out the best is %v, want us", first)
	}
	eu.do(func() { eu.mute = false })
	eventually(t, "eu to lead again", func() bool { return best().GetCluster() == "eu" })
}

func TestLatencyCapsLoosenAndExplainThemselves(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	h.applyRoute("fleets: [{name: arena}], latencyCaps: [{max: 50ms, until: 1h}, {max: 120ms}]", "eu", "us", "ap", "sa", "af")
	h.join("eu", fleets{"arena": 0})
	h.join("us", fleets{"arena": 2})
	h.join("ap", fleets{"arena": 2})
	h.join("sa", fleets{"other": 2})
	h.join("af", fleets{"arena": 2})
	h.control(hubv1.ControlClustersRequest_ACTION_CORDON, "af")

	request := nearEU()
	h.mustFail(request, hubv1.Reason_LATENCY_UNMET)
	request.Waited = durationpb.New(time.Hour)
	var got []string
	for _, v := range must(hubv1.NewAllocatorClient(h.admin).Explain(t.Context(), request)).GetClusters() {
		got = append(got, fmt.Sprintf("%d %s %d %s", v.GetRank(), v.GetCluster(), v.GetAvailable(), v.GetWhy()))
	}
	want := []string{
		"1 us 2 ",
		"0 af 2 cordoned",
		"0 ap 2 not every player has measured its region, so it fails the cap of 120ms",
		"0 eu 0 no matching server to spare",
		"0 sa 0 does not have the fleets of route games/ranked",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("explanation (-want +got):\n%s", diff)
	}
	if server := h.mustAllocate(request); server.GetGameServerName() != "us-1" {
		t.Errorf("got %s, want us-1: explaining allocates nothing", server.GetGameServerName())
	}

	var pinged []string
	for _, place := range must(hubv1.NewViewsClient(h.admin).ListPingEndpoints(t.Context(), &hubv1.ListPingEndpointsRequest{})).GetPlaces() {
		pinged = append(pinged, place.GetRegion()+" "+place.GetEndpoints()[0].GetUrl())
	}
	if len(pinged) != 4 || pinged[0] != "ap udp://ap.example:50000" {
		t.Errorf("ping endpoints are %q, want those of the four clusters that take matches", pinged)
	}
}

func TestSelectorsAloneChooseAmongFleets(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	eu, us := h.join("eu", fleets{"arena": 1, "lobby": 1}), h.join("us", fleets{"lobby": 1})
	selecting := func(key, value string) *hubv1.AllocateRequest {
		return &hubv1.AllocateRequest{Namespace: namespace, Selectors: []*hubv1.Selector{{MatchLabels: map[string]string{key: value}}}}
	}
	if server := h.mustAllocate(selecting("game", "arena")); server.GetFleet() != "arena" {
		t.Errorf("got %v, want a server of arena", server)
	}
	if !us.is(func() bool { return us.asked == 0 })() {
		t.Error("us was asked, though its templates rule it out")
	}
	h.mustFail(selecting("agones.dev/sdk-map", "dust"), hubv1.Reason_NO_CAPACITY)
	if !eu.is(func() bool { return eu.asked == 2 })() || !us.is(func() bool { return us.asked == 1 })() {
		t.Error("a label that only clusters know was not asked of each, once")
	}
}

func TestOneCallerOrFleetCannotStarveTheRest(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]func(*hub.Config){
		"at the hub":     func(cfg *hub.Config) { cfg.MaxRequests = 8 },
		"in one cluster": func(cfg *hub.Config) { cfg.MaxClusterRequests = 8 },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := startHub(t, limit)
			eu := h.join("eu", fleets{"arena": 100, "lobby": 100})
			other := hubv1.NewAllocatorClient(h.dial(h.newToken("other", "allocate", namespace)))
			lobby := &hubv1.AllocateRequest{Namespace: namespace, Fleet: "lobby"}
			eu.do(func() { eu.stall = true })
			for range 4 {
				h.begin(t.Context(), arena())
			}
			eventually(t, "half the queue to fill", func() bool { return len(eu.live()) == 4 })

			h.mustFail(lobby, hubv1.Reason_OVERLOADED)
			if _, err := other.Allocate(t.Context(), arena()); hubv1.ReasonOf(err) != hubv1.Reason_OVERLOADED {
				t.Errorf("another caller of the busy fleet got %v, want OVERLOADED", err)
			}
			go func() {
				for len(eu.live()) < 5 && t.Context().Err() == nil {
					time.Sleep(time.Millisecond)
				}
				eu.do(func() { eu.stall = false })
			}()
			if _, err := other.Allocate(t.Context(), lobby); err != nil {
				t.Errorf("another caller of another fleet got %v", err)
			}
		})
	}
}

func TestBadRequestsNameTheirFault(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	eu := h.join("eu", fleets{"arena": 5})
	h.mustFail(nearEU(), hubv1.Reason_ROUTE_NOT_FOUND)
	second := durationpb.New(time.Second)
	for want, change := range map[string]func(*hubv1.AllocateRequest){
		"namespace: Required":            func(r *hubv1.AllocateRequest) { r.Namespace = "" },
		"namespace: Invalid":             func(r *hubv1.AllocateRequest) { r.Namespace = "a/b" },
		"a route or a fleet, not both":   func(r *hubv1.AllocateRequest) { r.Route = "ranked" },
		"requestId: Too long":            func(r *hubv1.AllocateRequest) { r.RequestId = strings.Repeat("x", 257) },
		"players: Too many":              func(r *hubv1.AllocateRequest) { r.Players = slices.Repeat([]*hubv1.Player{{}}, 1001) },
		"selectors: Too many":            func(r *hubv1.AllocateRequest) { r.Selectors = slices.Repeat([]*hubv1.Selector{{}}, 65) },
		"players[0].latencies[eu]":       func(r *hubv1.AllocateRequest) { r.Players = []*hubv1.Player{player(map[string]int{"eu": -1})} },
		"wait: Invalid":                  func(r *hubv1.AllocateRequest) { r.Wait = durationpb.New(time.Hour) },
		"confirmWithin or claimDeadline": func(r *hubv1.AllocateRequest) { r.ConfirmWithin, r.ClaimDeadline = second, second },
		"scheduling: Unsupported":        func(r *hubv1.AllocateRequest) { r.Scheduling = 7 },
		"metadata.labels[regatta.dev/own]": func(r *hubv1.AllocateRequest) {
			r.Metadata = &hubv1.Metadata{Labels: map[string]string{"regatta.dev/own": "x"}}
		},
		"the limit is 1048576": func(r *hubv1.AllocateRequest) { r.Players = []*hubv1.Player{{Id: strings.Repeat("x", 1<<20)}} },
		"does not know":        func(r *hubv1.AllocateRequest) { r.ProtoReflect().SetUnknown([]byte{0xf8, 0x07, 1}) },
	} {
		request := arena()
		change(request)
		_, err := h.allocate(t.Context(), request)
		if wantCode(t, err, codes.InvalidArgument); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want it to say %q", err, want)
		}
	}
	if live := eu.live(); len(live) > 0 {
		t.Errorf("bad requests allocated %v", live)
	}
}
