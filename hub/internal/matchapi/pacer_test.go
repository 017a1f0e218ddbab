package matchapi

import (
	"context"
	"errors"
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
		"few large answers":  {wide[:1], 256<<10 - answerCost, (bytesBurst + 10*bytesPerSecond) / (256 << 10)},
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

func TestOneCallerSearchesTheHistoryHalfOfTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := newPacer(), time.Now()
		search := func(ctx context.Context, caller string) error {
			return p.search(ctx, caller, func() error { time.Sleep(time.Second); return nil })
		}
		for range 105 {
			if err := search(t.Context(), "greedy"); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(began).Round(5 * time.Second); took != 200*time.Second {
			t.Errorf("a burst and 100 s of searching took %s, want 200 s", took)
		}
		hurried, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if greedy, modest := search(hurried, "greedy"), search(hurried, "modest"); !errors.Is(greedy, errSearchedTooMuch) || modest != nil {
			t.Errorf("in a hurry it got %v, and another caller %v", greedy, modest)
		}
	})
}
