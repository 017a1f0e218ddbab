package history

import (
	"context"
	"math"
	"strconv"
	"time"
)

const (
	// trimRows is the most that one step removes from each table.
	trimRows = 500
	// dropMemory is the least time for which a count of dropped records is known again when it is repeated.
	dropMemory = 24 * time.Hour
)

// trimExpired removes some of what is past retention, and reports whether there is more.
func (w *writer) trimExpired(ctx context.Context) (more bool, err error) {
	err = w.change(ctx, func(t tx, at *head) error {
		expired := at.now - int64(w.h.cfg.Retention)
		cut, err := trim(ctx, t, at, expired)
		if err != nil {
			return err
		}
		more = cut < expired
		return t.exec(ctx, "DELETE FROM drops WHERE seq IN (SELECT seq FROM drops WHERE seq <= ? ORDER BY seq LIMIT ?)",
			min(expired, at.now-int64(dropMemory)), trimRows)
	})
	return more && err == nil, err
}

// trimOldest makes room, and reports whether it found anything to remove.
func (w *writer) trimOldest(ctx context.Context) (removed bool, err error) {
	err = w.change(ctx, func(t tx, at *head) error {
		err := t.first(ctx, "SELECT EXISTS (SELECT 1 FROM events) OR EXISTS (SELECT 1 FROM matches) OR EXISTS (SELECT 1 FROM failures)", nil, &removed)
		if err != nil {
			return err
		}
		if removed {
			_, err = trim(ctx, t, at, math.MaxInt64)
			return err
		}
		// Nothing else is left. Agents send the starts of running matches again.
		for _, statement := range []string{
			"DELETE FROM drops WHERE seq IN (SELECT seq FROM drops ORDER BY seq LIMIT ?) RETURNING 1",
			"DELETE FROM running_matches WHERE id IN (SELECT id FROM running_matches ORDER BY started_at LIMIT ?) RETURNING 1",
		} {
			rows, err := column[int](ctx, t, statement, trimRows)
			if removed = len(rows) > 0; removed || err != nil {
				return err
			}
		}
		return nil
	})
	return removed && err == nil, err
}

// trim removes the oldest records and events, up to a sequence number, and returns the one that it got to.
// An ended match has the number of its last event, so no event outlives its match.
func trim(ctx context.Context, t tx, at *head, through int64) (cut int64, err error) {
	tables := []string{"matches", "failures", "events"}
	cut = through
	for _, name := range tables {
		statement := "SELECT seq FROM " + name + " WHERE seq <= ? ORDER BY seq LIMIT 1 OFFSET " + strconv.Itoa(trimRows-1)
		if err := t.first(ctx, statement, []any{cut}, &cut); err != nil {
			return 0, err
		}
	}
	if err := t.first(ctx, "SELECT seq FROM events WHERE seq <= ? ORDER BY seq DESC LIMIT 1", []any{cut}, &at.horizon); err != nil {
		return 0, err
	}
	if err := forget(ctx, t, cut); err != nil {
		return 0, err
	}
	for _, name := range tables {
		if err := t.exec(ctx, "DELETE FROM "+name+" WHERE seq <= ?", cut); err != nil {
			return 0, err
		}
	}
	return cut, nil
}

// forget takes the keys of the records that are about to go, and notes each cluster's latest, so that it is not stored again.
func forget(ctx context.Context, t tx, cut int64) error {
	var (
		r       ref
		p       place
		record  []byte
		matches []indexed
	)
	latest := map[string]int64{}
	// A place is never far ahead of the hub's clock, so a cluster's wrong one cannot shut out its later ends.
	note := func() error {
		latest[r.cluster] = max(latest[r.cluster], p.at)
		return nil
	}
	err := t.each(ctx, "SELECT cluster, id, ended_at, seq, record FROM matches WHERE seq <= ?", []any{cut},
		[]any{&r.cluster, &r.id, &p.at, &p.seq, &record}, func() error {
			matches = append(matches, indexOf(&endedRow{place: p, match: decodeMatch(r.id, record)}))
			return note()
		})
	if err != nil {
		return err
	}
	err = t.each(ctx, "SELECT cluster, failed_at FROM failures WHERE seq <= ?", []any{cut}, []any{&r.cluster, &p.at}, note)
	if err != nil {
		return err
	}
	if err := unindex(ctx, t, matches); err != nil {
		return err
	}
	var values []any
	for cluster, through := range latest {
		values = append(values, cluster, through)
	}
	return t.insert(ctx, "trimmed", "cluster, through", values,
		"ON CONFLICT (cluster) DO UPDATE SET through = excluded.through WHERE excluded.through > trimmed.through")
}
