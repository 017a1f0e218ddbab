package matchapi

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// room is what a page can still take. It takes its first match whatever the size.
type room struct{ matches, bytes int }

func (r room) without(m *hubv1.Match) room { return room{r.matches - 1, r.bytes - proto.Size(m)} }

func (r room) with(m *hubv1.Match) room { return room{r.matches + 1, r.bytes + proto.Size(m)} }

// merge makes one page out of sources that each give their matches latest start first, a few at a time.
// It holds no more than the page, however many sources there are, and does no I/O.
type merge struct {
	size int
	left room
	best []*hubv1.Match
	// dropped says that a match did not fit. From then on none is taken that comes after the last of best.
	dropped bool
	// open has the sources that hold more, each with the place that it has got to.
	open map[string]*hubv1.Match
}

func newMerge(r room) *merge {
	return &merge{size: r.matches, left: r, open: map[string]*hubv1.Match{}}
}

// share is how many matches to ask of each of so many sources. With twice an even
// share, few need be asked again, and the share grows as they get fewer.
func (m *merge) share(sources int) int { return min(m.size, (2*m.size+sources-1)/sources+1) }

// add takes a source's next matches. If it may hold more, through is the place up to which it has looked.
func (m *merge) add(source string, matches []*hubv1.Match, through *hubv1.Match) {
	delete(m.open, source)
	if through != nil {
		m.open[source] = &hubv1.Match{Id: through.GetId(), StartedAt: through.GetStartedAt()}
	}
	for _, next := range matches {
		i, known := slices.BinarySearchFunc(m.best, next, match.LatestStartFirst)
		if known || m.dropped && i == len(m.best) {
			continue
		}
		m.best, m.left = slices.Insert(m.best, i, next), m.left.without(next)
		for last := len(m.best) - 1; last > 0 && (m.left.matches < 0 || m.left.bytes < 0); last-- {
			m.left = m.left.with(m.best[last])
			m.best, m.dropped = slices.Delete(m.best, last, last+1), true
		}
	}
}

// wanted returns the sources that may hold more of the page, each with the place to go on from.
func (m *merge) wanted() map[string]*hubv1.Match {
	wanted, full := map[string]*hubv1.Match{}, m.dropped || m.left.matches == 0
	for source, place := range m.open {
		if !full || match.LatestStartFirst(place, m.best[len(m.best)-1]) < 0 {
			wanted[source] = place
		}
	}
	return wanted
}

// page returns as much as is certain, which ends where a source that is still wanted has got to.
// If there may be more, through is the place after which the next page begins.
func (m *merge) page() (matches []*hubv1.Match, through *hubv1.Match) {
	if wanted := m.wanted(); len(wanted) > 0 {
		through = slices.MinFunc(slices.Collect(maps.Values(wanted)), match.LatestStartFirst)
		certain, included := slices.BinarySearchFunc(m.best, through, match.LatestStartFirst)
		if included {
			certain++
		}
		return m.best[:certain], through
	}
	if m.dropped || len(m.open) > 0 {
		through = m.best[len(m.best)-1]
	}
	return m.best, through
}

// throughOf returns the place that an answer has got to, if there are more.
func throughOf(matches []*hubv1.Match, more bool) *hubv1.Match {
	if !more {
		return nil
	}
	return matches[len(matches)-1]
}
