package matchapi

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"
	"unicode"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/links"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const (
	maxReasonBytes = 512
	// endTimeout is how long a cluster has for its write.
	endTimeout = 10 * time.Second
)

// EndMatch shuts down the server of a running match. If it fails with Unavailable, the guard audits that.
func (s *Service) EndMatch(ctx context.Context, request *hubv1.EndMatchRequest) (*hubv1.EndMatchResponse, error) {
	caller, reason := auth.CallerOf(ctx), request.GetReason()
	if len(reason) > maxReasonBytes || strings.ContainsFunc(reason, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return nil, status.Errorf(codes.InvalidArgument, "the reason must be one line of at most %d bytes", maxReasonBytes)
	}
	l, done, err := s.begin(caller)
	if err != nil {
		return nil, err
	}
	defer done()
	target, err := l.get(ctx, caller, request.GetId())
	if err != nil {
		return nil, err
	}
	if err := caller.Require(auth.Operate, target.GetNamespace()); err != nil {
		return nil, err
	}
	// The history's UNKNOWN may be wrong, as for a cluster that was removed and has come back. So it takes the cluster's word.
	if isFinal(target) || target.GetState() == hubv1.Match_ENDED && l.absent[target.GetCluster()] == present {
		return &hubv1.EndMatchResponse{Match: redact(caller, target), AlreadyEnded: true}, nil
	}

	message := "ended by " + caller.Name
	if reason != "" {
		message += ": " + reason
	}
	ended, err := s.end(ctx, target, message)
	if err != nil {
		return nil, err
	}
	if ended.match == nil { // it has ended meanwhile, and the history has it
		if ended.match, err = l.get(ctx, caller, target.GetId()); err != nil {
			return nil, err
		}
	}
	if ended.match.GetState() != hubv1.Match_ENDED {
		return nil, outcomeUnknown(target, "it is still running")
	}
	if ended.now {
		auth.Audit(s.opts.Log, caller.Name, "match ended", "matchId", target.GetId(), "namespace", target.GetNamespace(),
			"cluster", target.GetCluster(), "server", target.GetGameServerName(), "reason", reason)
	}
	return &hubv1.EndMatchResponse{Match: redact(caller, ended.match), AlreadyEnded: !ended.now}, nil
}

// ending is a cluster's answer to EndMatch.
type ending struct {
	match *hubv1.Match // nil if the cluster does not know it
	now   bool
}

func (s *Service) end(ctx context.Context, target *hubv1.Match, message string) (ending, error) {
	ctx, cancel := context.WithTimeout(ctx, endTimeout)
	defer cancel()
	id, cluster := target.GetId(), target.GetCluster()
	result, err := s.opts.Links.Call(ctx, cluster, &uplinkv1.Call{
		Namespace: target.GetNamespace(), Action: &uplinkv1.Call_EndMatch{EndMatch: &uplinkv1.EndMatch{MatchId: id, Message: message}},
	}, 0)
	switch {
	case errors.Is(err, links.ErrNotSent):
		return ending{}, status.Errorf(codes.Unavailable, "match %s was not ended, because cluster %s is silent", id, cluster)
	case err != nil:
		return ending{}, outcomeUnknown(target, err.Error())
	case result.GetOutcome() == uplinkv1.Result_INVALID:
		return ending{}, status.Errorf(codes.FailedPrecondition, "the agent of cluster %s is too old to end matches: upgrade it", cluster)
	case result.GetOutcome() != uplinkv1.Result_FOUND:
		return ending{}, outcomeUnknown(target, cmp.Or(result.GetMessage(), result.GetOutcome().String()))
	case len(result.GetFound().GetMatches()) == 0:
		return ending{}, nil
	}
	m := result.GetFound().GetMatches()[0]
	if err := checkMatch(m, cluster); err != nil || m.GetId() != id || m.GetNamespace() != target.GetNamespace() {
		return ending{}, outcomeUnknown(target, "the answer is not about this match")
	}
	// A call that followed the cluster to a new stream was sent twice, and only the lost answer said that it was the one.
	return ending{match: m, now: result.GetFound().GetEndedNow() || m.GetEnd().GetMessage() == message}, nil
}

func outcomeUnknown(target *hubv1.Match, why string) error {
	return status.Errorf(codes.Unavailable, "match %s in cluster %s may not have been ended, and it is safe to try again: %.1000s",
		target.GetId(), target.GetCluster(), why)
}
