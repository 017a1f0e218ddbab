package history

import (
	"cmp"
	"context"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// The table match_keys finds ended matches by player, request id, fleet and so on. It holds
// hashes, which have one size whatever a caller wrote. What they find is checked against the filter.
//
// It is divided into spans by the time of the end. One index over everything would have each
// match change a page of its own for every player. This way, writes stay within the few hundred
// pages of the latest span, and a lookup pays with one probe for each span.
const (
	// A span takes no later end once it has spanSize matches, and none of another day.
	spanSize = 8192
	spanDay  = int64(24 * time.Hour)
	// maxKeys bounds what one match adds.
	maxKeys = 4096
)

// keyHash is part of the stored format.
func keyHash(field, value string) int32 {
	hash := fnv.New32a()
	hash.Write([]byte(field + "=" + value))
	return int32(hash.Sum32())
}

// keysOf returns the hashes by which a match is found. It is part of the stored format.
func keysOf(m *hubv1.Match) []int32 {
	keys := []int32{
		keyHash("cluster", m.GetCluster()), keyHash("namespace", m.GetNamespace()), keyHash("fleet", m.GetFleet()), keyHash("build", m.GetBuild()),
	}
	if cause := m.GetEnd().GetCause(); cause != hubv1.End_FINISHED {
		keys = append(keys, causeHash(cause))
	}
	for _, id := range match.RequestIDs(m) {
		keys = append(keys, keyHash("request", id))
	}
	for _, id := range match.PlayerIDs(m) {
		keys = append(keys, keyHash("player", id))
	}
	keys = keys[:min(len(keys), maxKeys)]
	slices.Sort(keys)
	return slices.Compact(keys)
}

func causeHash(cause hubv1.End_Cause) int32 { return keyHash("cause", cause.String()) }

// keyFor returns the key that is likely to find the fewest matches besides those of a filter, if it has one.
func keyFor(f match.Filter) (hash int32, ok bool) {
	switch cause := f.GetCause(); {
	case f.GetRequestId() != "":
		return keyHash("request", f.GetRequestId()), true
	case f.GetPlayer() != "":
		return keyHash("player", f.GetPlayer()), true
	case cause != hubv1.End_CAUSE_UNSPECIFIED && cause != hubv1.End_FINISHED:
		return causeHash(cause), true
	case f.GetBuild() != "":
		return keyHash("build", f.GetBuild()), true
	case f.GetFleet() != "":
		return keyHash("fleet", f.GetFleet()), true
	case f.GetCluster() != "":
		return keyHash("cluster", f.GetCluster()), true
	case f.GetNamespace() != "":
		return keyHash("namespace", f.GetNamespace()), true
	case len(f.Namespaces) == 1:
		return keyHash("namespace", f.Namespaces[0]), true
	}
	return 0, false
}

// indexed is an ended match as match_keys has it.
type indexed struct {
	place
	keys []int32
}

func indexOf(row *endedRow) indexed { return indexed{place: row.place, keys: keysOf(row.match)} }

// span holds the ends from since until the next span. It has size of them, none after latest.
type span struct{ since, latest, size int64 }

// spans are in order.
type spans []*span

// holding returns the index of the last span that begins no later than at, or -1.
func (s spans) holding(at int64) int {
	i, exact := slices.BinarySearchFunc(s, at, func(s *span, at int64) int { return cmp.Compare(s.since, at) })
	if exact {
		return i
	}
	return i - 1
}

// add counts an end in its span. A span is opened only where no end is stored, so that no stored end changes its span.
func (s *spans) add(at int64) *span {
	i, day := s.holding(at), at-at%spanDay
	switch {
	case i < 0 || (*s)[i].since < day:
		*s, i = slices.Insert(*s, i+1, &span{since: day}), i+1
	case (*s)[i].size >= spanSize && at > (*s)[i].latest:
		*s, i = slices.Insert(*s, i+1, &span{since: at}), i+1
	}
	in := (*s)[i]
	in.latest, in.size = max(in.latest, at), in.size+1
	return in
}

// loadSpans sorts some matches by their ends, and returns the spans that they could be in.
func loadSpans(ctx context.Context, t tx, matches []indexed) (all spans, err error) {
	if len(matches) == 0 {
		return nil, nil
	}
	slices.SortFunc(matches, func(a, b indexed) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.seq, b.seq)) })
	var s span
	err = t.each(ctx, `SELECT since, latest, size FROM spans WHERE since <= ?
		AND since >= coalesce((SELECT since FROM spans WHERE since <= ? ORDER BY since DESC LIMIT 1), 0) ORDER BY since`,
		[]any{matches[len(matches)-1].at, matches[0].at}, []any{&s.since, &s.latest, &s.size}, func() error {
			all = append(all, new(s))
			return nil
		})
	return all, err
}

func saveSpans(ctx context.Context, t tx, changed spans) error {
	var values []any
	for _, s := range changed {
		if s.size > 0 {
			values = append(values, s.since, s.latest, s.size)
			continue
		}
		// Keys are left only if a record was too damaged to name its own.
		for _, statement := range []string{"DELETE FROM spans WHERE since = ?", "DELETE FROM match_keys WHERE span = ?"} {
			if err := t.exec(ctx, statement, s.since); err != nil {
				return err
			}
		}
	}
	return t.insert(ctx, "spans", "since, latest, size", values, "ON CONFLICT (since) DO UPDATE SET latest = excluded.latest, size = excluded.size")
}

func index(ctx context.Context, t tx, matches []indexed, onConflict string) error {
	all, err := loadSpans(ctx, t, matches)
	if err != nil {
		return err
	}
	var changed spans
	var values []any
	for _, m := range matches {
		in := all.add(m.at)
		changed = append(changed, in)
		for _, key := range m.keys {
			values = append(values, in.since, int64(key), m.at, m.seq)
		}
	}
	if err := t.insert(ctx, "match_keys", "span, hash, ended_at, seq", values, onConflict); err != nil {
		return err
	}
	return saveSpans(ctx, t, slices.Compact(changed))
}

func unindex(ctx context.Context, t tx, matches []indexed) error {
	all, err := loadSpans(ctx, t, matches)
	if err != nil {
		return err
	}
	bySpan := map[*span][]indexed{}
	for _, m := range matches {
		if i := all.holding(m.at); i >= 0 {
			bySpan[all[i]] = append(bySpan[all[i]], m)
			all[i].size--
		}
	}
	for in, matches := range bySpan {
		for part := range slices.Chunk(matches, trimRows) {
			if err := deleteKeys(ctx, t, in.since, part); err != nil {
				return err
			}
		}
	}
	return saveSpans(ctx, t, slices.Collect(maps.Keys(bySpan)))
}

// deleteKeys takes matches of one span, in the order of their ends.
func deleteKeys(ctx context.Context, t tx, span int64, matches []indexed) error {
	var keys []int32
	var seqs []int64
	for _, m := range matches {
		keys, seqs = append(keys, m.keys...), append(seqs, m.seq)
	}
	slices.Sort(keys)
	for part := range slices.Chunk(slices.Compact(keys), maxArguments) {
		// The sum keeps the database from probing for every pair of a hash and a sequence number.
		err := t.exec(ctx, "DELETE FROM match_keys WHERE hash IN "+marks(len(part))+" AND seq + 0 IN "+marks(len(seqs))+" AND span = ? AND ended_at BETWEEN ? AND ?",
			arguments(part, arguments(seqs, span, matches[0].at, matches[len(matches)-1].at)...)...)
		if err != nil {
			return err
		}
	}
	return nil
}
