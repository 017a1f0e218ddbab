package history

import (
	"context"
	"fmt"
	"math"
	"strconv"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const eventsPage = 500

// A cursor is the sequence number of an event that is stored, or the horizon. Any other
// number is one that has been trimmed, or that this database has never had or has lost.

func cursorOf(seq int64) string { return strconv.FormatInt(seq, 36) }

// settle returns the latest cursor that is no later than seq, or else the earliest there is.
func settle(ctx context.Context, t tx, seq int64) (settled int64, err error) {
	err = t.first(ctx, "SELECT coalesce((SELECT seq FROM events WHERE seq <= ? ORDER BY seq DESC LIMIT 1), horizon) FROM head", []any{seq}, &settled)
	return settled, err
}

// Cursor returns the cursor that follows every event so far.
func (h *History) Cursor(ctx context.Context) (string, error) {
	var seq int64
	err := h.read(ctx, func(ctx context.Context, t tx) (err error) {
		seq, err = settle(ctx, t, math.MaxInt64)
		return err
	})
	if err != nil {
		return "", err
	}
	return cursorOf(seq), nil
}

// Events returns some of the events that follow a cursor, or none if there are none yet. If the
// history cannot say what followed it, the first is a gap. The start of a match that has since
// ended shows its last labels, counters and lists.
func (h *History) Events(ctx context.Context, cursor string) (events []*hubv1.WatchMatchesResponse, err error) {
	after, err := strconv.ParseInt(cursor, 36, 64)
	if err != nil || after <= 0 {
		return nil, ErrBadToken
	}
	err = h.readIn(ctx, h.watches, func(ctx context.Context, t tx) error {
		settled, err := settle(ctx, t, after)
		if err != nil {
			return err
		}
		if settled != after {
			events = append(events, gapAt(settled, &hubv1.Gap{
				Message: "Events may be missing: the history no longer reaches back to the cursor, or has been replaced or restored since.",
			}))
		}
		var e event
		var record []byte
		bytes := 0
		return t.each(ctx, `SELECT seq, kind, cluster, id, dropped, coalesce(
				(SELECT record FROM matches m WHERE m.id = events.id AND m.cluster = events.cluster),
				(SELECT record FROM running_matches r WHERE r.id = events.id AND r.cluster = events.cluster))
			FROM events WHERE seq > ? ORDER BY seq LIMIT ?`,
			[]any{settled, eventsPage}, []any{&e.seq, &e.kind, &e.cluster, &e.id, &e.dropped, &record}, func() error {
				if events, bytes = append(events, e.reply(record)), bytes+len(record); bytes >= maxPageBytes {
					return errEnough
				}
				return nil
			})
	})
	if err != nil {
		return nil, err
	}
	return events, nil
}

func gapAt(seq int64, gap *hubv1.Gap) *hubv1.WatchMatchesResponse {
	return &hubv1.WatchMatchesResponse{Cursor: cursorOf(seq), Event: &hubv1.WatchMatchesResponse_Gap{Gap: gap}}
}

func (e event) reply(record []byte) *hubv1.WatchMatchesResponse {
	switch {
	case e.kind == droppedEvent:
		return gapAt(e.seq, &hubv1.Gap{
			Message: fmt.Sprintf("Cluster %s had no room for %d records, and dropped them.", e.cluster, e.dropped), Cluster: e.cluster, Dropped: e.dropped,
		})
	case record == nil:
		return gapAt(e.seq, &hubv1.Gap{Message: "An event is missing, because its match has been removed from the database."})
	}
	m := decodeMatch(e.id, record)
	if e.kind == endedEvent {
		return &hubv1.WatchMatchesResponse{Cursor: cursorOf(e.seq), Event: &hubv1.WatchMatchesResponse_Ended{Ended: m}}
	}
	asStarted(m)
	return &hubv1.WatchMatchesResponse{Cursor: cursorOf(e.seq), Event: &hubv1.WatchMatchesResponse_Started{Started: m}}
}
