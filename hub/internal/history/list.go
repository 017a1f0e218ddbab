package history

import (
	"context"

	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const (
	// maxPageBytes leaves room in a gRPC message for the last record, and for running matches.
	maxPageBytes = 2 << 20
	// One page looks at no more than maxScan matches or maxScanBytes, read scanRows at a time, and maxSpans spans.
	maxScan      = 5000
	maxScanBytes = 16 << 20
	scanRows     = 500
	maxSpans     = 2000
)

// Get returns a match, running or ended. If two clusters have reported one id, it is that of the first.
func (h *History) Get(ctx context.Context, id string) (*hubv1.Match, error) {
	var record []byte
	err := h.read(ctx, func(ctx context.Context, t tx) error {
		return t.first(ctx, `SELECT first_seq, record FROM matches WHERE id = ?
			UNION ALL SELECT first_seq, record FROM running_matches WHERE id = ? ORDER BY first_seq LIMIT 1`, []any{plain(id), plain(id)}, new(int64), &record)
	})
	switch {
	case err != nil:
		return nil, err
	case record == nil:
		return nil, ErrNotFound
	}
	return decodeMatch(id, record), nil
}

// Page is part of a list. It may be short, or empty, and not be the last.
type Page struct {
	Matches []*hubv1.Match
	// Next is the token of the next page, or empty.
	Next string
}

// Ended returns ended matches, the latest end first. The token of the first page is empty.
func (h *History) Ended(ctx context.Context, f match.Filter, size int, token string) (Page, error) {
	at, err := parsePlace(token)
	if err != nil || f.GetState() == hubv1.Match_RUNNING {
		return Page{}, err
	}
	page := newPage(f, size)
	var beyond place
	queries := func(ctx context.Context, t tx) error {
		search, err := searchFor(ctx, t, f, at)
		if err != nil || search.statement == "" {
			return err
		}
		beyond = search.beyond
		return page.fill(func(limit int, found func(id string, record []byte) error) error {
			var id string
			var record []byte
			return t.each(ctx, search.statement, arguments(search.args, nanos(f.GetSince()), at.at, at.seq, limit),
				[]any{&at.at, &at.seq, &id, &record}, func() error { return found(id, record) })
		})
	}
	if f.GetRequestId() != "" || f.GetPlayer() != "" {
		err = h.read(ctx, queries)
	} else {
		err = h.readIn(ctx, h.scans, queries)
	}
	switch {
	case err != nil:
		return Page{}, err
	case page.more:
		return Page{Matches: page.matches, Next: at.token()}, nil
	case beyond != place{}:
		return Page{Matches: page.matches, Next: beyond.token()}, nil
	}
	return Page{Matches: page.matches}, nil
}

// search is a query that reads its rows in order from an index. After args, it takes the
// earliest end, the place to follow, and a limit. It has no statement if it could find nothing.
type search struct {
	statement string
	args      []any
	// beyond is where the search stops short of the oldest match, if it does.
	beyond place
}

func searchFor(ctx context.Context, t tx, f match.Filter, after place) (search, error) {
	const (
		inRange     = "ended_at >= ? AND (ended_at, seq) < (?, ?) ORDER BY "
		latestFirst = "ended_at DESC, seq DESC LIMIT ?"
	)
	hash, keyed := keyFor(f)
	if !keyed {
		return search{statement: "SELECT ended_at, seq, id, record FROM matches WHERE " + inRange + latestFirst}, nil
	}
	spans, err := column[int64](ctx, t, "SELECT since FROM spans WHERE since <= ? AND latest >= ? ORDER BY since DESC LIMIT ?",
		after.at, nanos(f.GetSince()), maxSpans)
	if err != nil || len(spans) == 0 {
		return search{}, err
	}
	s := search{
		statement: `SELECT ended_at, seq, coalesce((SELECT id FROM matches WHERE matches.seq = match_keys.seq), ''),
			(SELECT record FROM matches WHERE matches.seq = match_keys.seq)
			FROM match_keys WHERE span IN ` + marks(len(spans)) + " AND hash = ? AND " + inRange + "span DESC, " + latestFirst,
		args: arguments(spans, int64(hash)),
	}
	if len(spans) == maxSpans {
		s.beyond = place{at: spans[maxSpans-1] - 1, seq: top.seq}
	}
	return s, nil
}

// page collects the matches that a filter holds for, within the bounds of one call.
type page struct {
	filter                match.Filter
	size, bytes           int
	scanned, scannedBytes int
	matches               []*hubv1.Match
	// more is set if it stopped before the rows did.
	more bool
}

func newPage(f match.Filter, size int) *page { return &page{filter: f, size: max(size, 1)} }

// fill calls next, which reads up to limit rows after the last that it has read, until the page is done.
func (p *page) fill(next func(limit int, found func(id string, record []byte) error) error) error {
	for limit := min(p.size, scanRows); ; limit = scanRows {
		before := p.scanned
		if err := next(limit, p.add); err != nil || p.more || p.scanned-before < limit {
			return err
		}
	}
}

func (p *page) add(id string, record []byte) error {
	p.scanned, p.scannedBytes = p.scanned+1, p.scannedBytes+len(record)
	if m := decodeMatch(id, record); id != "" && p.filter.Holds(m) {
		p.matches, p.bytes = append(p.matches, m), p.bytes+len(record)
	}
	if p.more = len(p.matches) == p.size || p.bytes >= maxPageBytes || p.scanned == maxScan || p.scannedBytes >= maxScanBytes; p.more {
		return errEnough
	}
	return nil
}
