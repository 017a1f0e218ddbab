package matchapi

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestOneCallersLookupsAreHeldToItsAllowance(t *testing.T) {
	wide := make([]string, 500)
	for i := range wide {
		wide[i] = fmt.Sprint("cluster-", i)
	}
	for name, tc := range map[string]struct {
		clusters       []string
		bytes, lookups int
	}{
		"many small answers": {wide, 0, (callsBurst + 10*callsPerSecond) / len(wide)},
		"few large answers":  {wide[:1], 256<<10 - answerCost, (callerBytesBurst + 10*callerBytesPerSecond) / (256 << 10)},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := newPacer()
			lookUp := func(caller string, times int) time.Duration {
				began := time.Now()
				for range times {
					if err := p.admit(t.Context(), caller, tc.clusters); err != nil {
						t.Fatal(err)
					}
					for _, cluster := range tc.clusters {
						p.charge(caller, cluster, tc.bytes)
					}
				}
				return time.Since(began)
			}
			if took := lookUp("greedy", tc.lookups).Round(time.Second); took != 10*time.Second {
				t.Errorf("%s: a burst and ten seconds' worth took %s", name, took)
			}
			if took := lookUp("modest", 1); took != 0 {
				t.Errorf("%s: another caller waited %s", name, took)
			}
		})
	}
}

func TestACallerThatIsDeepInDebtIsRefusedAtOnce(t *testing.T) {
	p := newPacer()
	for range maxLookups / 2 {
		p.charge("greedy", "eu", 256<<10-answerCost)
	}
	if err := p.admit(t.Context(), "greedy", []string{"eu", "us"}); status.Code(err) != codes.ResourceExhausted {
		t.Errorf("it got %v", err)
	}
	if err := p.admit(t.Context(), "modest", []string{"eu", "us"}); err != nil {
		t.Errorf("another caller got %v", err)
	}
}
