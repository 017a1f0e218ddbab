package history

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const (
	// failureWindow is how many failures one call looks at, whichever it is asked for.
	failureWindow = 100_000
	maxGroups     = 100
	groupColumns  = "namespace, fleet, build, stage, cause"

	latestFailures = " FROM failures WHERE failed_at >= ? AND (failed_at, seq) < (?, ?) ORDER BY failed_at DESC, seq DESC LIMIT ?"
	// window reads only an index.
	window = "(SELECT failed_at, seq, cluster, " + groupColumns + latestFailures + ") AS recent"
)

// Failures returns failures in the given namespaces, or in all if there are none. The request must
// have its page size. The groups, which only the first page has, count the latest 100,000 failures.
func (h *History) Failures(ctx context.Context, req *hubv1.ListFailuresRequest, namespaces []string) (*hubv1.ListFailuresResponse, error) {
	after, err := parsePlace(req.GetPageToken())
	if err != nil {
		return nil, err
	}
	q := failureQuery{since: nanos(req.GetSince()), after: after, size: max(int(req.GetPageSize()), 1), window: h.failureWindow}
	q.narrow(req, namespaces)
	reply := &hubv1.ListFailuresResponse{}
	err = h.readIn(ctx, h.scans, func(ctx context.Context, t tx) error {
		if reply.Failures, reply.NextPageToken, err = q.list(ctx, t); err != nil || after != top {
			return err
		}
		if reply.Groups, err = q.groups(ctx, t); err != nil {
			return err
		}
		edge, err := q.edge(ctx, t)
		if edge != (place{}) {
			reply.GroupsSince = timestamppb.New(time.Unix(0, edge.at))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return reply, nil
}

type failureQuery struct {
	since        int64
	after        place
	size, window int
	condition    string
	args         []any
}

func (q *failureQuery) narrow(req *hubv1.ListFailuresRequest, namespaces []string) {
	q.condition = "TRUE"
	var cause string
	if req.GetCause() != hubv1.End_CAUSE_UNSPECIFIED {
		cause = req.GetCause().String()
	}
	for _, wanted := range []struct{ column, value string }{
		{"namespace", req.GetNamespace()}, {"fleet", req.GetFleet()}, {"cluster", req.GetCluster()}, {"build", req.GetBuild()}, {"cause", cause},
	} {
		if wanted.value != "" {
			q.condition, q.args = q.condition+" AND "+wanted.column+" = ?", append(q.args, plain(wanted.value))
		}
	}
	if len(namespaces) > 0 {
		q.condition, q.args = q.condition+" AND namespace IN "+marks(len(namespaces)), append(q.args, arguments(namespaces)...)
	}
}

// inWindow returns the arguments of a window that is narrowed by the condition, followed by more.
func (q *failureQuery) inWindow(more ...any) []any {
	return append(append([]any{q.since, q.after.at, q.after.seq, q.window}, q.args...), more...)
}

func (q *failureQuery) list(ctx context.Context, t tx) (failures []*hubv1.Failure, next string, err error) {
	var (
		at     place
		id     string
		record []byte
		bytes  int
	)
	err = t.each(ctx, `SELECT failed_at, seq, (SELECT id FROM failures WHERE failures.seq = recent.seq),
		(SELECT record FROM failures WHERE failures.seq = recent.seq) FROM `+window+" WHERE "+q.condition+" ORDER BY failed_at DESC, seq DESC LIMIT ?",
		q.inWindow(q.size), []any{&at.at, &at.seq, &id, &record}, func() error {
			failures, bytes = append(failures, decodeFailure(id, record)), bytes+len(record)
			if len(failures) < q.size && bytes < maxPageBytes {
				return nil
			}
			next = at.token()
			return errEnough
		})
	if err != nil || next != "" {
		return failures, next, err
	}
	edge, err := q.edge(ctx, t)
	if edge != (place{}) {
		next = edge.token()
	}
	return failures, next, err
}

// edge returns the last place in the window, if that is full.
func (q *failureQuery) edge(ctx context.Context, t tx) (last place, err error) {
	err = t.first(ctx, "SELECT failed_at, seq"+latestFailures+" OFFSET ?", []any{q.since, q.after.at, q.after.seq, 1, q.window - 1}, &last.at, &last.seq)
	return last, err
}

func (q *failureQuery) groups(ctx context.Context, t tx) (groups []*hubv1.ListFailuresResponse_Group, err error) {
	type group struct {
		count, latest int64
		columns       [5]string
	}
	var g group
	var found []group
	c := &g.columns
	err = t.each(ctx, "SELECT count(*), max(failed_at), "+groupColumns+" FROM "+window+" WHERE "+q.condition+
		" GROUP BY "+groupColumns+" ORDER BY 1 DESC, 2 DESC LIMIT ?", q.inWindow(maxGroups),
		[]any{&g.count, &g.latest, &c[0], &c[1], &c[2], &c[3], &c[4]}, func() error {
			found = append(found, g)
			return nil
		})
	if err != nil {
		return nil, err
	}
	for _, g := range found {
		var id string
		var record []byte
		err := t.first(ctx, "SELECT id, record FROM failures WHERE ("+groupColumns+") = "+marks(len(c))+" AND failed_at = ? AND "+q.condition+
			" ORDER BY failed_at DESC, seq DESC LIMIT 1", append(arguments(g.columns[:], g.latest), q.args...), &id, &record)
		if err != nil {
			return nil, err
		}
		groups = append(groups, &hubv1.ListFailuresResponse_Group{Count: g.count, Latest: decodeFailure(id, record)})
	}
	return groups, nil
}
