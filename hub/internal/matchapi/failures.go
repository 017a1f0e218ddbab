package matchapi

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/history"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const defaultFailureAge = time.Hour

// ListFailures returns servers that failed, in a match or outside one.
func (s *Service) ListFailures(ctx context.Context, request *hubv1.ListFailuresRequest) (*hubv1.ListFailuresResponse, error) {
	caller := auth.CallerOf(ctx)
	f, err := newFilter(caller, &hubv1.MatchFilter{
		Namespace: request.GetNamespace(), Fleet: request.GetFleet(), Cluster: request.GetCluster(), Build: request.GetBuild(),
		Cause: request.GetCause(), Since: request.GetSince(),
	})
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

	// Later pages keep the first one's hour.
	since := cmp.Or(from.Time, time.Now().Add(-defaultFailureAge).UnixNano())
	query := proto.CloneOf(request)
	query.Since, query.PageSize, query.PageToken = cmp.Or(request.GetSince(), timestamppb.New(time.Unix(0, since))), int32(size), from.Stored
	var stored *hubv1.ListFailuresResponse
	if err := l.searchHistory(ctx, fully, func(ctx context.Context, h *history.History) (err error) {
		stored, err = h.Failures(ctx, query, f.Namespaces)
		return err
	}); err != nil {
		return nil, historyStatus(err)
	}

	reply := &hubv1.ListFailuresResponse{Failures: redactAll(caller, stored.GetFailures()), GroupsSince: stored.GetGroupsSince()}
	for _, group := range stored.GetGroups() {
		reply.Groups = append(reply.Groups, &hubv1.ListFailuresResponse_Group{Count: group.GetCount(), Latest: redact(caller, group.GetLatest())})
	}
	if next := stored.GetNextPageToken(); next != "" {
		reply.NextPageToken = (&bookmark{Part: partFailures, Time: since, Stored: next}).token(f.MatchFilter)
	}
	return reply, nil
}
