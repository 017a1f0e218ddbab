// Package matchapi finds, follows and ends matches, and takes in the clusters' records of them.
//
// Running matches are known only to their clusters, so a survey asks those (survey.go) and a merge
// makes a page of their answers (merge.go). Ended ones come from the history. An agent forgets an end
// only once the history has it, so a lookup that asks the clusters first cannot miss it in both.
//
// Intake (intake.go) is the way in, behind the checks of check.go. Every way out leads through redact.go.
package matchapi

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/history"
	"github.com/regatta-dev/regatta/hub/internal/links"
	"github.com/regatta-dev/regatta/hub/internal/server"
	"github.com/regatta-dev/regatta/hub/internal/view"
	"github.com/regatta-dev/regatta/internal/fair"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// One caller gets half of each.
const (
	maxLookups = 64
	maxWatches = 64
)

// How long the history is waited for.
const (
	// glance is for a reading that only saves work.
	glance = 200 * time.Millisecond
	// briefly is for one that holds up a live answer, and fully for one that is the answer.
	briefly = time.Second
	fully   = 5 * time.Second
)

// Options are a Service's parts.
type Options struct {
	View    *view.View
	Links   *links.Links
	History *history.History
	// Patience is how long a cluster may take to answer, and QuietTimeout how long it may say nothing at all meanwhile.
	Patience, QuietTimeout time.Duration
	// Stopping ends the watches when it is closed.
	Stopping <-chan struct{}
	Log      *slog.Logger
}

// Service implements regatta.hub.v1.Matches.
type Service struct {
	hubv1.UnimplementedMatchesServer

	opts             Options
	pacer            pacer
	lookups, watches *fair.Quota[string]
	// warnings keeps a cluster from flooding the log.
	warnings rate.Sometimes
}

// New returns the API with its roles.
func New(opts Options) server.Service {
	s := &Service{
		opts: opts, pacer: newPacer(), lookups: fair.NewQuota[string](maxLookups), watches: fair.NewQuota[string](maxWatches),
		warnings: rate.Sometimes{Interval: time.Second},
	}
	return server.Service{Desc: &hubv1.Matches_ServiceDesc, Impl: s, REST: hubv1.RegisterMatchesHandler, Roles: map[string]auth.Role{
		"GetMatch": auth.View, "ListMatches": auth.View, "WatchMatches": auth.View, "ListFailures": auth.View, "EndMatch": auth.Operate,
	}}
}

// lookup is one request, and what it could not draw on.
type lookup struct {
	survey

	// historyProblem is why the history gave nothing, or not all.
	historyProblem string
}

// begin admits a request. If it succeeds, call done.
func (s *Service) begin(caller auth.Caller) (l *lookup, done func(), err error) {
	done, ok := s.lookups.Acquire(caller.Name)
	if !ok {
		return nil, nil, status.Errorf(codes.ResourceExhausted, "too many lookups are in progress from %s: try again shortly", caller.Name)
	}
	return &lookup{survey: survey{service: s, caller: caller.Name, absent: map[string]absence{}}}, done, nil
}

// readHistory bounds the time of a reading. If it fails, the reply will say why.
func (l *lookup) readHistory(ctx context.Context, patience time.Duration, read func(context.Context, *history.History) error) error {
	ctx, cancel := withPatience(ctx, patience)
	defer cancel()
	err := read(ctx, l.service.opts.History)
	if err != nil {
		l.historyProblem = status.Convert(historyStatus(err)).Message()
	}
	return err
}

// searchHistory is readHistory for a reading that may scan many records.
func (l *lookup) searchHistory(ctx context.Context, patience time.Duration, read func(context.Context, *history.History) error) error {
	return l.readHistory(ctx, patience, func(ctx context.Context, h *history.History) error {
		return l.service.pacer.search(ctx, l.caller, func() error { return read(ctx, h) })
	})
}

func (l *lookup) missing() *hubv1.Missing {
	missing := &hubv1.Missing{SilentClusters: l.named(silent), OutdatedClusters: l.named(outdated), History: l.historyProblem}
	if proto.Size(missing) == 0 {
		return nil
	}
	return missing
}

// historyStatus returns what a caller is told of an error from the history.
func historyStatus(err error) error {
	switch {
	case errors.Is(err, history.ErrOff):
		return status.Error(codes.FailedPrecondition, err.Error())
	case errors.Is(err, errSearchedTooMuch):
		return status.Error(codes.ResourceExhausted, err.Error())
	case errors.Is(err, history.ErrBadToken):
		return status.Error(codes.InvalidArgument, err.Error())
	case errors.Is(err, history.ErrUnavailable):
		return status.Error(codes.Unavailable, err.Error())
	case errors.Is(err, context.Canceled):
		return status.FromContextError(err).Err()
	default:
		return status.Errorf(codes.Unavailable, "%v: its database did not answer in time", history.ErrUnavailable)
	}
}
