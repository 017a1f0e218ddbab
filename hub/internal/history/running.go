package history

import (
	"cmp"
	"context"
	"math"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/regatta-dev/regatta/internal/match"
	"github.com/regatta-dev/regatta/internal/wait"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const (
	runningPage = 5000
	// A cluster's running matches end once it has not been enrolled for abandonAfter. That
	// gives the clusters of a hub that has lost its etcd the time to register again.
	abandonAfter    = time.Minute
	abandonInterval = 20 * time.Second
)

// Running returns the ids of a cluster's running matches that follow after, in order. It returns none after the last page.
func (h *History) Running(ctx context.Context, cluster, after string) (ids []string, err error) {
	err = h.read(ctx, func(ctx context.Context, t tx) error {
		ids, err = column[string](ctx, t, "SELECT id FROM running_matches WHERE cluster = ? AND id > ? ORDER BY id LIMIT ?", cluster, plain(after), runningPage)
		return err
	})
	return ids, err
}

// LastKnown returns the matches that some clusters were last known to run, as they were at their
// start, in the order of match.LatestStartFirst. It begins after a place in that order, which may be
// nil. If there may be more, through is the place that it got to. A place has only an id and a start.
func (h *History) LastKnown(ctx context.Context, f match.Filter, clusters []string, after *hubv1.Match, size int) (
	matches []*hubv1.Match, through *hubv1.Match, err error,
) {
	if len(clusters) == 0 || f.GetState() == hubv1.Match_ENDED || f.GetCause() != hubv1.End_CAUSE_UNSPECIFIED {
		return nil, nil, nil
	}
	started, id := int64(math.MaxInt64), ""
	if after != nil {
		started, id = nanos(after.GetStartedAt()), plain(after.GetId())
	}
	page := newPage(f, size)
	// A cluster whose agent is too old has no rows, and should cost no scan.
	var known []int
	err = h.read(ctx, func(ctx context.Context, t tx) error {
		known, err = column[int](ctx, t, "SELECT 1 FROM running_matches WHERE cluster IN "+marks(len(clusters))+" LIMIT 1", arguments(clusters)...)
		return err
	})
	if err != nil || len(known) == 0 {
		return nil, nil, err
	}
	err = h.readIn(ctx, h.scans, func(ctx context.Context, t tx) error {
		condition, args := runningCondition(t.dialect, f, clusters)
		return page.fill(func(limit int, found func(id string, record []byte) error) error {
			var record []byte
			return t.each(ctx, "SELECT started_at, id, record FROM running_matches WHERE "+condition+
				" AND (started_at, id) < (?, ?) ORDER BY started_at DESC, id DESC LIMIT ?",
				arguments(args, started, id, limit), []any{&started, &id, &record}, func() error { return found(id, record) })
		})
	})
	if err != nil {
		return nil, nil, err
	}
	if page.more {
		through = &hubv1.Match{Id: id, StartedAt: timestamppb.New(time.Unix(0, started))}
	}
	return page.matches, through, nil
}

// runningCondition leaves out most of the rows that a filter would. There are as many of them as servers, at most.
func runningCondition(d dialect, f match.Filter, clusters []string) (condition string, args []any) {
	// The concatenation keeps the query on the index that has its order.
	condition, args = "cluster || '' IN "+marks(len(clusters))+" AND started_at >= ?", arguments(clusters, nanos(f.GetSince()))
	if len(f.Namespaces) > 0 { // the place that a page gets to must be one that its caller may see
		condition, args = condition+" AND namespace IN "+marks(len(f.Namespaces)), append(args, arguments(f.Namespaces)...)
	}
	if text := cmp.Or(f.GetRequestId(), f.GetPlayer(), f.GetBuild(), f.GetFleet()); text != "" {
		condition, args = condition+" AND "+d.contains, append(args, []byte(text))
	}
	return condition, args
}

// endAbandoned ends the running matches of removed clusters, whose agents never will.
func (s *session) endAbandoned() {
	if s.h.cfg.Enrolled == nil {
		return
	}
	for unenrolled := map[string]time.Time{}; wait.Sleep(s.life, abandonInterval); {
		unenrolled = s.h.abandon(s.life, unenrolled)
	}
}

// abandon takes and returns since when each cluster with running matches has not been enrolled. What fails is tried in a later round.
func (h *History) abandon(ctx context.Context, before map[string]time.Time) map[string]time.Time {
	var clusters []string
	_ = h.read(ctx, func(ctx context.Context, t tx) (err error) {
		clusters, err = column[string](ctx, t, `WITH RECURSIVE found (name) AS (
			SELECT min(cluster) FROM running_matches
			UNION ALL SELECT (SELECT min(cluster) FROM running_matches WHERE cluster > name) FROM found WHERE name IS NOT NULL
		) SELECT name FROM found WHERE name IS NOT NULL`)
		return err
	})
	now, unenrolled := h.cfg.Now(), map[string]time.Time{}
	for _, cluster := range clusters {
		enrolled, err := h.cfg.Enrolled(ctx, cluster)
		if err != nil {
			return nil
		}
		if enrolled {
			continue
		}
		if unenrolled[cluster] = cmp.Or(before[cluster], now); now.Sub(unenrolled[cluster]) >= abandonAfter {
			h.endAll(ctx, cluster, now)
		}
	}
	return unenrolled
}

func (h *History) endAll(ctx context.Context, cluster string, now time.Time) {
	for after := ""; ; {
		ids, err := h.Running(ctx, cluster, after)
		if err != nil || len(ids) == 0 {
			return
		}
		var items []item
		for _, after = range ids[:min(len(ids), batchRecords)] {
			lost := &uplinkv1.Lost{MatchId: after, NoticedAt: timestamppb.New(now)}
			items = append(items, item{cluster: cluster, abandoned: true, record: &uplinkv1.Record{Kind: &uplinkv1.Record_Lost{Lost: lost}}})
		}
		stored, err := h.submit(ctx, items)
		if err != nil {
			return
		}
		h.cfg.Log.Info("ended the running matches of a removed cluster", "cluster", cluster, "matches", stored.Lost)
		if h.cfg.Abandoned != nil {
			h.cfg.Abandoned(cluster, stored)
		}
	}
}
