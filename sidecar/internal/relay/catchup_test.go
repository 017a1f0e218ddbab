package relay

import (
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
)

func TestAReadyFromAnOutageClosesOnlyAMatchThatHadTimeToBegin(t *testing.T) {
	const outage = 10 * time.Minute // from the Ready to the agent's return
	for name, tc := range map[string]struct {
		allocationAge time.Duration
		want          string
	}{
		"a whole match was played":           {allocationAge: outage + 5*time.Minute, want: "unseen"},
		"its players may be on their way":    {allocationAge: outage + joinTime/2},
		"it was allocated after the Ready":   {allocationAge: outage / 2},
		"the agent does not say when it was": {},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, agent, _ := start(t, "")
				agent.accept(stored("Ready", 0, 0))
				agent.drop(codes.Unavailable)
				submit(t, r, addRoom(), ready())
				time.Sleep(outage)

				greeting := stored("Allocated", 0, 0)
				greeting.Allocation, greeting.AllocationAgeMillis = "unseen", tc.allocationAge.Milliseconds()
				agent.accept(greeting)
				calls := agent.next().GetBatch().GetCalls()
				if len(calls) != 2 || calls[1].GetReady() == nil || calls[1].GetReady().GetAllocation() != tc.want {
					t.Errorf("the calls are %v, want a count and a Ready that names %q", calls, tc.want)
				}
			})
		})
	}
}
