package matchapi

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// world is each source's matches, in order.
type world map[string][]*hubv1.Match

// effort is what a page took.
type effort struct{ rounds, calls, fetched int }

// page asks the sources as a survey does. No answer holds more than perAnswer matches.
func (w world) page(r room, after *hubv1.Match, perAnswer, rounds int) (page []*hubv1.Match, through *hubv1.Match, took effort) {
	m, wanted := newMerge(r), map[string]*hubv1.Match{}
	for source := range w {
		wanted[source] = after
	}
	for ; len(wanted) > 0 && took.rounds < rounds; wanted = m.wanted() {
		took.rounds++
		for _, source := range slices.Sorted(maps.Keys(wanted)) {
			rest := w[source]
			for place := wanted[source]; place != nil && len(rest) > 0 && match.LatestStartFirst(rest[0], place) <= 0; {
				rest = rest[1:]
			}
			n := min(len(rest), m.share(len(wanted)), perAnswer)
			m.add(source, rest[:n], throughOf(rest[:n], n < len(rest)))
			took.calls, took.fetched = took.calls+1, took.fetched+n
		}
	}
	page, through = m.page()
	return page, through, took
}

func (w world) add(source string, id int, started int64, padding int) {
	m := &hubv1.Match{Id: fmt.Sprint("m-", id), StartedAt: timestamppb.New(time.Unix(started, 0)), Image: strings.Repeat("x", padding)}
	i, _ := slices.BinarySearchFunc(w[source], m, match.LatestStartFirst)
	w[source] = slices.Insert(w[source], i, m)
}

func (w world) all() []*hubv1.Match {
	return slices.SortedFunc(slices.Values(slices.Concat(slices.Collect(maps.Values(w))...)), match.LatestStartFirst)
}

func TestPagingGivesEveryMatchOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, sources := world{"idle": nil}, rapid.IntRange(1, 12).Draw(t, "sources")
		for id := range rapid.IntRange(0, 80).Draw(t, "matches") {
			source := fmt.Sprint(rapid.IntRange(1, sources).Draw(t, "source"))
			w.add(source, id, rapid.Int64Range(0, 20).Draw(t, "started"), rapid.IntRange(0, 300).Draw(t, "padding"))
		}
		r := room{matches: rapid.IntRange(1, 30).Draw(t, "size"), bytes: rapid.IntRange(1, 5000).Draw(t, "bytes")}
		perAnswer, rounds := rapid.IntRange(1, 30).Draw(t, "perAnswer"), rapid.IntRange(1, 6).Draw(t, "rounds")

		var got []*hubv1.Match
		var after *hubv1.Match
		for more := true; more; {
			var page []*hubv1.Match
			page, after, _ = w.page(r, after, perAnswer, rounds)
			more = after != nil
			bytes := 0
			for _, m := range page {
				bytes += proto.Size(m)
			}
			if len(page) > r.matches || len(page) > 1 && bytes > r.bytes || more && len(page) == 0 {
				t.Fatalf("a page of %+v has %d matches and %d bytes; more: %t", r, len(page), bytes, more)
			}
			got = append(got, page...)
		}
		if want := w.all(); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestAPageOfAWideWorldFetchesLittleMoreThanItself(t *testing.T) {
	const sources, each, size = 500, 40, 100
	for name, startOf := range map[string]func(source int, r *rand.Rand) int64{
		"starts are spread evenly": func(_ int, r *rand.Rand) int64 { return r.Int64N(1e6) },
		"the latest are in a few":  func(source int, r *rand.Rand) int64 { return int64(source)*1e6 + r.Int64N(1e6) },
	} {
		w, random := world{}, rand.New(rand.NewPCG(1, 2))
		for id := range sources * each {
			w.add(fmt.Sprint(id%sources), id, startOf(id%sources, random), 0)
		}
		page, through, took := w.page(room{size, math.MaxInt}, nil, size, math.MaxInt)
		if through == nil || !slices.Equal(page, w.all()[:size]) {
			t.Errorf("%s: the page is not the first %d of more", name, size)
		}
		if took.rounds > 4 || took.calls > sources+size || took.fetched > 2*sources+8*size {
			t.Errorf("%s: it took %+v", name, took)
		}
	}
}
