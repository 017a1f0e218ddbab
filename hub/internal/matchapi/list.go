package matchapi

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/history"
	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const (
	// liveBytes bounds the clusters' part of a page. With the history's 2 MiB, it stays within what a gRPC client takes by default.
	liveBytes = 3 << 19
	// lastHeard is the history's name among the sources of a merge. No cluster has it.
	lastHeard = ""

	playersHidden = "the history leaves players' ids out, so only running matches are found by player"
)

// ListMatches returns the matches that the clusters know, and then those of the history.
func (s *Service) ListMatches(ctx context.Context, request *hubv1.ListMatchesRequest) (*hubv1.ListMatchesResponse, error) {
	caller := auth.CallerOf(ctx)
	f, err := newFilter(caller, request.GetFilter())
	if err != nil {
		return nil, err
	}
	size, from, err := readPaging(request, f.MatchFilter)
	if err != nil {
		return nil, err
	}
	l, done, err := s.begin(caller)
	if err != nil {
		return nil, err
	}
	defer done()

	var p page
	if f.GetId() != "" {
		p, err = l.pageOfOne(ctx, caller, f)
	} else {
		p, err = l.page(ctx, f, size, from)
	}
	if err != nil {
		return nil, err
	}
	return &hubv1.ListMatchesResponse{Matches: redactAll(caller, p.matches), NextPageToken: p.next.token(f.MatchFilter), Missing: l.missing()}, nil
}

// page is some matches, and where the next begin: nil if there are no more.
type page struct {
	matches []*hubv1.Match
	next    *bookmark
}

func (l *lookup) pageOfOne(ctx context.Context, caller auth.Caller, f match.Filter) (page, error) {
	found, err := l.locate(ctx, caller, f.GetId())
	if found == nil || !f.Holds(found) {
		return page{}, err
	}
	return page{matches: []*hubv1.Match{found}}, nil
}

func (l *lookup) page(ctx context.Context, f match.Filter, size int, from bookmark) (p page, err error) {
	wantsRunning := f.GetState() != hubv1.Match_ENDED && f.GetCause() == hubv1.End_CAUSE_UNSPECIFIED
	if from.Part == partLive && (wantsRunning || findsEnded(f)) {
		if p, err = l.live(ctx, f, size, from.place()); err != nil {
			return p, err
		}
	}
	switch {
	case p.next != nil, f.GetState() == hubv1.Match_RUNNING:
	case len(p.matches) == size:
		p.next = &bookmark{Part: partStored}
	default:
		err = l.addStored(ctx, &p, f, size, from.Stored)
	}
	l.historyProblem = cmp.Or(l.historyProblem, historyLacks(l.service.opts.History.Status(), f))
	slices.SortStableFunc(p.matches, runningThenLatestEnd)
	return p, err
}

// historyLacks says why a list may lack ended matches, even if the history could be read.
func historyLacks(status history.Status, f match.Filter) string {
	switch {
	case f.GetState() == hubv1.Match_RUNNING:
		return ""
	case status.Problem == "" && status.HidesPlayers && f.GetPlayer() != "":
		return playersHidden
	}
	return status.Problem
}

func runningThenLatestEnd(a, b *hubv1.Match) int {
	return cmp.Or(cmp.Compare(a.GetState(), b.GetState()), b.GetEndedAt().AsTime().Compare(a.GetEndedAt().AsTime()))
}

// live returns the running matches, and any that have ended and have yet to reach the history.
func (l *lookup) live(ctx context.Context, f match.Filter, size int, after *hubv1.Match) (page, error) {
	m := newMerge(room{matches: size, bytes: liveBytes})
	if err := l.gather(ctx, m, f, after); err != nil {
		return page{}, err
	}
	if findsEnded(f) && len(l.absent) > 0 {
		l.addLastHeard(ctx, m, f, after)
	}
	matches, through := m.page()
	p := page{matches: l.withoutStored(ctx, matches)}
	if through != nil {
		p.next = bookmarkAt(through)
	}
	return p, nil
}

// addLastHeard stands in for the clusters that did not answer, with the matches that the history holds as running there.
func (l *lookup) addLastHeard(ctx context.Context, into *merge, f match.Filter, after *hubv1.Match) {
	_ = l.searchHistory(ctx, briefly, func(ctx context.Context, h *history.History) error { // the reply says what failed
		matches, through, err := h.LastKnown(ctx, f, slices.Sorted(maps.Keys(l.absent)), after, into.size)
		if err == nil {
			into.add(lastHeard, matches, through)
		}
		return err
	})
}

// withoutStored leaves out the ended matches that the history has too, which come in their turn.
func (l *lookup) withoutStored(ctx context.Context, matches []*hubv1.Match) []*hubv1.Match {
	ctx, cancel := withPatience(ctx, glance)
	defer cancel()
	return slices.DeleteFunc(matches, func(m *hubv1.Match) bool {
		if m.GetState() != hubv1.Match_ENDED {
			return false
		}
		stored, _ := l.service.opts.History.Get(ctx, m.GetId()) // in doubt, twice is better than never
		return isFinal(stored) || stored.GetEnd() != nil && proto.Equal(stored.GetEnd(), m.GetEnd())
	})
}

// addStored fills a page from the history. If that is away, the page is the last, and says so.
func (l *lookup) addStored(ctx context.Context, p *page, f match.Filter, size int, token string) error {
	patience := fully
	if len(p.matches) > 0 {
		patience = briefly
	}
	var stored history.Page
	err := l.searchHistory(ctx, patience, func(ctx context.Context, h *history.History) (err error) {
		stored, err = h.Ended(ctx, f, size-len(p.matches), token)
		return err
	})
	if errors.Is(err, history.ErrBadToken) {
		return historyStatus(err)
	}
	live := map[string]bool{}
	for _, m := range p.matches {
		live[m.GetId()] = true
	}
	p.matches = append(p.matches, slices.DeleteFunc(stored.Matches, func(m *hubv1.Match) bool { return live[m.GetId()] })...)
	if stored.Next != "" {
		p.next = &bookmark{Part: partStored, Stored: stored.Next}
	}
	return nil
}
