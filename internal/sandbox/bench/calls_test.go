package bench

import "testing"

func TestWritesAreCountedAgainstRegattaUnlessKnownToBeAnothers(t *testing.T) {
	before, err := parseCalls(`apiserver_request_total{code="201",group="",resource="pods",subresource="",verb="POST"} 5`)
	if err != nil {
		t.Fatal(err)
	}
	after, err := parseCalls(`# HELP apiserver_request_total Counter of requests.
apiserver_request_total{code="201",group="",resource="pods",subresource="",verb="POST"} 15
apiserver_request_total{code="200",group="agones.dev",resource="gameservers",subresource="",verb="PATCH"} 2e+01
apiserver_request_total{code="409",group="agones.dev",resource="gameservers",subresource="",verb="PATCH"} 10
apiserver_request_total{code="201",group="authentication.k8s.io",resource="tokenreviews",subresource="",verb="POST"} 10
apiserver_request_total{code="201",group="",resource="events",subresource="",verb="POST"} 1
apiserver_request_total{code="201",group="events.k8s.io",resource="events",subresource="",verb="POST"} 10
apiserver_request_total{code="201",group="",resource="pods",subresource="binding",verb="POST"} 10
apiserver_request_total{code="200",group="coordination.k8s.io",resource="leases",subresource="",verb="PUT"} 7
apiserver_request_total{code="200",group="agones.dev",resource="gameservers",subresource="scale",verb="GET"} 30
apiserver_request_total{code="200",group="",resource="",subresource="/readyz",verb="GET"} 3
apiserver_request_total{code="200",group="",resource="pods",subresource="",verb="WATCH"} 3
`)
	if err != nil {
		t.Fatal(err)
	}
	made := after.since(before)
	for _, tc := range []struct {
		keep func(apiCall) bool
		want string
	}{
		{apiCall.isWrite, "PATCH gameservers 3.00, POST pods 1.00, POST tokenreviews 1.00, POST events 0.10"},
		{apiCall.isPlatformWrite, "POST events 1.00, POST pods/binding 1.00"},
		{apiCall.isRead, "GET gameservers/scale 3.00"},
	} {
		if got := made.only(tc.keep).each(10); got != tc.want {
			t.Errorf("counted %q, want %q", got, tc.want)
		}
	}
}

func TestAPageWithoutTheCountIsAnError(t *testing.T) {
	if calls, err := parseCalls("go_goroutines 7\n"); err == nil {
		t.Errorf("parseCalls() = %v, which would pass for no writes at all", calls)
	}
}

func TestTargets(t *testing.T) {
	for name, tc := range map[string]struct {
		target   *Target
		measured float64
		met      bool
	}{
		"at most takes its bound":        {atMost(1.5), 1.5, true},
		"rounding does not save a miss":  {atMost(1.5), 1.5001, false},
		"under does not take its bound":  {under(1), 1, false},
		"at least takes its bound":       {atLeast(0.8), 0.8, true},
		"at least is missed by too slow": {atLeast(0.8), 0.79, false},
	} {
		if got := tc.target.metBy(tc.measured); got != tc.met {
			t.Errorf("%s: met is %t", name, got)
		}
	}
}
