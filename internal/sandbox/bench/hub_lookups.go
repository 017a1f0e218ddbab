package bench

import (
	"context"
	"fmt"
	"time"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const (
	lookupsEach = 9
	// lookupPause, for each cluster, keeps the caller within its allowance, so that no lookup is held back.
	lookupPause = 500 * time.Microsecond
)

// measureLookups follows the allocations, whose matches it searches. Neither lookup lets the hub rule a cluster out.
func (t *hubTrial) measureLookups(ctx context.Context) error {
	request := t.request(0)
	request.Players = []*hubv1.Player{{Id: "wanted"}}
	allocated, err := hubv1.NewAllocatorClient(t.admin).Allocate(ctx, request)
	if err != nil {
		return fmt.Errorf("start a match: %w", err)
	}
	for _, lookup := range []struct {
		name    string
		filter  *hubv1.MatchFilter
		matches int
	}{{"by player", &hubv1.MatchFilter{Player: "wanted"}, 1}, {"first page", nil, min(100, t.calls())}} {
		var took timing
		for range lookupsEach {
			began := time.Now()
			page, err := hubv1.NewMatchesClient(t.admin).ListMatches(ctx, &hubv1.ListMatchesRequest{
				Filter: lookup.filter, PageSize: int32(min(100, t.calls())),
			})
			took.note(time.Since(began), err)
			if found := page.GetMatches(); err == nil &&
				(len(found) != lookup.matches || found[0].GetId() != allocated.GetMatchId() || page.GetMissing() != nil) {
				err = fmt.Errorf("got %d matches and missed %v, want %d with %s first", len(found), page.GetMissing(), lookup.matches, allocated.GetMatchId())
			}
			if err != nil {
				return fmt.Errorf("look matches up, %s: %w", lookup.name, err)
			}
			if err := sleep(ctx, time.Duration(t.Clusters)*lookupPause); err != nil {
				return err
			}
		}
		t.add(Row{
			Name: fmt.Sprintf("a live lookup across %d clusters, %s", t.Clusters, lookup.name), Unit: "ms",
			Measured: milliseconds(took.quantile(1)), Target: under(250),
			Detail: fmt.Sprintf("the slowest of %d; median %s ms", lookupsEach, rounded(milliseconds(took.quantile(0.5)))),
		})
	}
	return nil
}
