package matchapi

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const (
	// watchRefresh moves a quiet watch's cursor on, and shows its reader that the hub is there.
	watchRefresh = 5 * time.Second
	// sendTimeout is how long a watcher may leave a reply unread.
	sendTimeout = 30 * time.Second
)

var errStopping = status.Error(codes.Unavailable, "this hub replica is stopping")

// watch is one caller's place in the history. It reads one batch of events at a time, and the next
// only once that is sent. So nothing piles up for a slow watcher, which holds no connection either.
type watch struct {
	caller   auth.Caller
	filter   match.Filter
	stream   grpc.ServerStreamingServer[hubv1.WatchMatchesResponse]
	stopping <-chan struct{}
	// sent is when the last reply went, and is zero before the first.
	sent time.Time
}

// WatchMatches sends the history's events, from a cursor on.
func (s *Service) WatchMatches(request *hubv1.WatchMatchesRequest, stream grpc.ServerStreamingServer[hubv1.WatchMatchesResponse]) error {
	ctx := stream.Context()
	caller := auth.CallerOf(ctx)
	f, err := newFilter(caller, request.GetFilter())
	if err != nil {
		return err
	}
	if f.GetPlayer() != "" && s.opts.History.Status().HidesPlayers {
		return status.Error(codes.FailedPrecondition, "the history leaves players' ids out, so a watch cannot select by player")
	}
	done, ok := s.watches.Acquire(caller.Name)
	if !ok {
		return status.Errorf(codes.ResourceExhausted, "too many watches of matches are open from %s", caller.Name)
	}
	defer done()

	w := &watch{caller: caller, filter: f, stream: stream, stopping: s.opts.Stopping}
	for cursor := request.GetCursor(); ; {
		changed := s.opts.History.Changed()
		from, events, err := s.eventsAfter(ctx, caller.Name, cursor)
		if err != nil {
			return historyStatus(err)
		}
		cursor = from
		if len(events) > 0 {
			cursor, changed = events[len(events)-1].GetCursor(), nil
		}
		if err := w.send(ctx, w.replies(from, cursor, events, time.Now())); err != nil {
			return err
		}
		if err := w.await(ctx, changed); err != nil {
			return err
		}
	}
}

// eventsAfter takes an empty cursor for now. A caller that is in debt falls behind, and loses nothing.
func (s *Service) eventsAfter(ctx context.Context, caller, cursor string) (from string, events []*hubv1.WatchMatchesResponse, err error) {
	if cursor == "" {
		from, err = s.opts.History.Cursor(ctx)
		return from, nil, err
	}
	err = s.pacer.search(ctx, caller, func() (err error) {
		events, err = s.opts.History.Events(ctx, cursor)
		return err
	})
	return cursor, events, err
}

// replies returns what the caller is sent of the events between two cursors.
func (w *watch) replies(from, to string, events []*hubv1.WatchMatchesResponse, now time.Time) (replies []*hubv1.WatchMatchesResponse) {
	if w.sent.IsZero() {
		replies = append(replies, &hubv1.WatchMatchesResponse{Cursor: from})
	}
	for _, event := range events {
		if reply := w.shown(event); reply != nil {
			replies = append(replies, reply)
		}
	}
	if len(replies) == 0 && now.Sub(w.sent) >= watchRefresh {
		replies = append(replies, &hubv1.WatchMatchesResponse{Cursor: to})
	}
	return replies
}

// shown returns nil for an event that the filter leaves out. A gap may hide anything from its cluster.
func (w *watch) shown(event *hubv1.WatchMatchesResponse) *hubv1.WatchMatchesResponse {
	reply := &hubv1.WatchMatchesResponse{Cursor: event.GetCursor()}
	switch started, ended, gap := event.GetStarted(), event.GetEnded(), event.GetGap(); {
	case started != nil && w.filter.Holds(started):
		reply.Event = &hubv1.WatchMatchesResponse_Started{Started: redact(w.caller, started)}
	case ended != nil && w.filter.Holds(ended):
		reply.Event = &hubv1.WatchMatchesResponse_Ended{Ended: redact(w.caller, ended)}
	case gap != nil && (gap.GetCluster() == "" || w.filter.GetCluster() == "" || gap.GetCluster() == w.filter.GetCluster()):
		reply.Event = &hubv1.WatchMatchesResponse_Gap{Gap: gap}
	default:
		return nil
	}
	return reply
}

// send gives up on a watcher that does not read. Nothing but the end of the stream interrupts a Send,
// so after an error the handler must return, which also ends the goroutine.
func (w *watch) send(ctx context.Context, replies []*hubv1.WatchMatchesResponse) error {
	if len(replies) == 0 {
		return nil
	}
	stuck := time.NewTimer(sendTimeout)
	defer stuck.Stop()
	outcomes := make(chan error, len(replies))
	go func() {
		for _, reply := range replies {
			err := w.stream.Send(reply)
			if outcomes <- err; err != nil {
				return
			}
		}
	}()
	for range replies {
		select {
		case err := <-outcomes:
			if err != nil {
				return err
			}
			stuck.Reset(sendTimeout)
		case <-stuck.C:
			return status.Errorf(codes.Unavailable, "nothing was read for %s: resume from the last cursor", sendTimeout)
		case <-w.stopping:
			return errStopping
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
	}
	w.sent = time.Now()
	return nil
}

// await returns when there may be more to send, which is at once if changed is nil.
func (w *watch) await(ctx context.Context, changed <-chan struct{}) error {
	var due time.Duration
	if changed != nil {
		due = watchRefresh - time.Since(w.sent)
	}
	select {
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	case <-w.stopping:
		return errStopping
	case <-changed:
	case <-time.After(due):
	}
	return nil
}
