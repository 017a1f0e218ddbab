package matchapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/history"
	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// GetMatch returns one match, running or ended.
func (s *Service) GetMatch(ctx context.Context, request *hubv1.GetMatchRequest) (*hubv1.GetMatchResponse, error) {
	caller := auth.CallerOf(ctx)
	l, done, err := s.begin(caller)
	if err != nil {
		return nil, err
	}
	defer done()
	found, err := l.get(ctx, caller, request.GetId())
	if err != nil {
		return nil, err
	}
	return &hubv1.GetMatchResponse{Match: redact(caller, found), Missing: l.missing()}, nil
}

// get is locate for a match that must be there.
func (l *lookup) get(ctx context.Context, caller auth.Caller, id string) (*hubv1.Match, error) {
	if !match.IsID(id) {
		return nil, status.Error(codes.NotFound, notAnID(id))
	}
	found, err := l.locate(ctx, caller, id)
	if err == nil && found == nil {
		err = notFound(id, l.missing(), l.service.opts.History.Status().State)
	}
	return found, err
}

// locate returns the match with an id, or nil. One in another namespace takes the same steps as none at all.
func (l *lookup) locate(ctx context.Context, caller auth.Caller, id string) (*hubv1.Match, error) {
	f, err := newFilter(caller, &hubv1.MatchFilter{Id: id})
	if err != nil {
		return nil, err
	}
	// The history may have the whole answer, or know which cluster to ask.
	before := l.stored(ctx, glance, f)
	if isFinal(before) {
		return before, nil
	}
	l.historyProblem = l.service.opts.History.Status().Problem // a glance that timed out shows no more than that
	f.Cluster = before.GetCluster()
	asked := l.candidates(f, nil)
	live, err := l.first(ctx, f, asked)
	if err != nil || live != nil {
		clear(l.absent) // they had nothing to add
		return live, err
	}

	l.historyProblem = ""
	stored := cmp.Or(l.stored(ctx, fully, f), before)
	if stored == nil || isFinal(stored) {
		return stored, nil
	}
	switch _, known := asked[stored.GetCluster()]; {
	case !known: // it has been removed, or this hub has lost its etcd; its games go on
		l.absent[stored.GetCluster()] = silent
	case l.absent[stored.GetCluster()] == present && stored.GetState() == hubv1.Match_RUNNING:
		markLost(stored, time.Now())
	}
	return stored, nil
}

// stored returns the history's record of the match that a filter names, or nil.
func (l *lookup) stored(ctx context.Context, patience time.Duration, f match.Filter) (found *hubv1.Match) {
	_ = l.readHistory(ctx, patience, func(ctx context.Context, h *history.History) (err error) { // the reply says what failed
		if found, err = h.Get(ctx, f.GetId()); errors.Is(err, history.ErrNotFound) {
			return nil
		}
		return err
	})
	if found == nil || !sees(f, found.GetNamespace()) {
		return nil
	}
	return found
}

// isFinal reports whether a stored match has ended for a known cause, so that its cluster knows no better.
func isFinal(stored *hubv1.Match) bool {
	return stored.GetState() == hubv1.Match_ENDED && stored.GetEnd().GetCause() != hubv1.End_UNKNOWN
}

// markLost shows a match that its cluster does not know as the history will, once the cluster has told it so.
func markLost(m *hubv1.Match, now time.Time) {
	m.State, m.EndedAt = hubv1.Match_ENDED, timestamppb.New(now)
	m.End = &hubv1.End{Cause: hubv1.End_UNKNOWN, Message: "its cluster no longer runs it, and has not said why"}
}

// notFound says that there is no such match only if all who could know of it have answered.
func notFound(id string, missing *hubv1.Missing, state history.State) error {
	var doubts []string
	if names := missing.GetSilentClusters(); len(names) > 0 {
		doubts = append(doubts, "these clusters are silent: "+listed(names))
	}
	if names := missing.GetOutdatedClusters(); len(names) > 0 {
		doubts = append(doubts, "the agents of these clusters are too old to know of matches: "+listed(names))
	}
	if missing.GetHistory() != "" && (state != history.Off || len(doubts) > 0) {
		doubts = append(doubts, missing.GetHistory())
	}
	switch {
	case len(doubts) > 0:
		return status.Errorf(codes.Unavailable, "match %s was not found, but %s", id, strings.Join(doubts, "; "))
	case state == history.Off:
		return status.Errorf(codes.NotFound, "no match %s is running, and %s", id, missing.GetHistory())
	}
	return status.Errorf(codes.NotFound, "there is no match %s", id)
}

func listed(names []string) string {
	const most = 10
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
