package faults_test

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/judge"
)

const (
	// successorTime is how long a late operator waits for the server's next match.
	successorTime = 3 * time.Second
	// leastEndedLate is how many late calls even the shortest run makes.
	leastEndedLate = 3
)

// beEnded stops at the first answer, so a match that outlives it goes on to the end of the run.
func (g *game) beEnded(ctx context.Context) {
	for !g.endMatch(ctx).Final() && !g.isOver(g.MatchKey) && sleep(ctx, 500*time.Millisecond) {
		continue
	}
}

func (g *game) beEndedWhileFinishing(ctx context.Context) {
	var playing sync.WaitGroup
	defer playing.Wait()
	playing.Go(func() { g.callReady(ctx) })
	sleep(ctx, g.dice.between(0, 50*time.Millisecond))
	g.endMatch(ctx)
}

func (g *game) beEndedLate(ctx context.Context) {
	var playing sync.WaitGroup
	defer playing.Wait()
	playing.Go(func() { g.callReady(ctx) })
	waiting, cancel := context.WithTimeout(g.hurry, g.pace.stretch(successorTime))
	defer cancel()
	for !g.hasSuccessor(g.MatchKey) && sleep(waiting, 10*time.Millisecond) {
		continue
	}
	late := g.hasSuccessor(g.MatchKey)
	if g.isOver(g.MatchKey) && g.endMatch(ctx).Final() && late {
		g.endedLate.Add(1)
	}
}

func (g *game) endMatch(ctx context.Context) judge.EndOutcome {
	call := judge.EndCall{Span: judge.Span{From: g.now()}, Match: g.MatchKey, Via: g.dice.oneOf(g.hubNames), Outcome: judge.EndedNow}
	record(g.recorder, &g.past.Endings, judge.Ending{Match: g.MatchKey, At: call.From, State: judge.Shutdown, End: judge.End{Cause: judge.Operator}})
	ctx, cancel := context.WithTimeout(ctx, min(g.pace.stretch(endingTime), longestTimeout))
	defer cancel()
	reply, err := hubv1.NewMatchesClient(g.hubs[call.Via]).EndMatch(ctx, &hubv1.EndMatchRequest{Id: g.id})
	switch {
	case status.Code(err) == codes.NotFound:
		call.Outcome, call.Error = judge.NotFound, err.Error()
	case err != nil:
		call.Outcome, call.Error = judge.Unanswered, err.Error()
	case reply.GetAlreadyEnded():
		call.Outcome = judge.AlreadyEnded
	}
	call.To = g.now()
	record(g.recorder, &g.past.EndCalls, call)
	return call.Outcome
}
