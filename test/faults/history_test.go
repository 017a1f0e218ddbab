package faults_test

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/judge"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

const largestPage = 1000

// watcher is a consumer of the watch that keeps only its cursor.
type watcher struct {
	*run
	cursor string
}

// watchMatches returns once the watch has begun. It then moves from replica to replica for the rest of the run.
func (r *run) watchMatches(watchers *crew) {
	w, d := &watcher{run: r}, newDice(*seed, "watch")
	rig.Eventually(r.t, func() error {
		if err := w.follow(r.t.Context(), r.hubNames[0], time.Second); w.cursor == "" {
			return fmt.Errorf("begin to watch the matches: %w", err)
		}
		return nil
	})
	watchers.start(func(ctx context.Context) {
		for turn := 1; sleep(ctx, d.between(0, 500*time.Millisecond)); turn++ {
			_ = w.follow(ctx, r.hubNames[turn%hubs], d.between(time.Second, 5*time.Second)) // only what it was sent counts
		}
	})
}

// follow returns what ended the watch, which may be that its time was up.
func (w *watcher) follow(ctx context.Context, hub string, lasts time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, lasts)
	defer cancel()
	stream, err := hubv1.NewMatchesClient(w.hubs[hub]).WatchMatches(ctx, &hubv1.WatchMatchesRequest{Cursor: w.cursor})
	if err != nil {
		return err
	}
	for {
		reply, err := stream.Recv()
		if err != nil {
			return err
		}
		w.cursor = reply.GetCursor()
		event := judge.Event{Seen: w.now(), Via: hub, Cursor: w.cursor}
		switch sent := reply.GetEvent().(type) {
		case *hubv1.WatchMatchesResponse_Started:
			event.Entry = w.entryOf(sent.Started)
		case *hubv1.WatchMatchesResponse_Ended:
			event.Entry = w.entryOf(sent.Ended)
		case *hubv1.WatchMatchesResponse_Gap:
			event.Gap = &judge.Gap{Cluster: sent.Gap.GetCluster(), Dropped: int(sent.Gap.GetDropped())}
		default:
			continue
		}
		record(w.recorder, &w.past.Events, event)
	}
}

// history takes each page from the next replica.
func (r *run) history() judge.History {
	var history judge.History
	matches := &hubv1.ListMatchesRequest{PageSize: largestPage}
	for page := 0; page == 0 || matches.GetPageToken() != ""; page++ {
		reply, err := ask(r, hubv1.NewMatchesClient(r.hubs[r.hubNames[page%hubs]]).ListMatches, matches)
		if err != nil || reply.GetMissing() != nil {
			return judge.History{Missing: fmt.Sprintf("page %d of the matches lacks {%v}, with the error %v", page, reply.GetMissing(), err)}
		}
		for _, m := range reply.GetMatches() {
			history.Matches = append(history.Matches, r.entryOf(m))
		}
		matches.PageToken = reply.GetNextPageToken()
	}
	failures := &hubv1.ListFailuresRequest{PageSize: largestPage, Since: timestamppb.New(r.began)}
	for page := 0; page == 0 || failures.GetPageToken() != ""; page++ {
		reply, err := ask(r, hubv1.NewMatchesClient(r.hubs[r.hubNames[page%hubs]]).ListFailures, failures)
		if err != nil {
			return judge.History{Missing: fmt.Sprintf("page %d of the failures: %v", page, err)}
		}
		for _, f := range reply.GetFailures() {
			if f.GetStage() != hubv1.Failure_IN_MATCH {
				history.Failures = append(history.Failures, judge.Server{Cluster: f.GetCluster(), Name: f.GetGameServerName()})
			}
		}
		failures.PageToken = reply.GetNextPageToken()
	}
	return history
}

func (r *run) entryOf(m *hubv1.Match) judge.Entry {
	entry := judge.Entry{
		ID: m.GetId(), RequestID: m.GetRequestId(), Truncated: m.GetTruncated(), Direct: m.GetOrigin() == hubv1.Match_CLUSTER,
		Match: judge.MatchKey{Server: judge.Server{Cluster: m.GetCluster(), Name: m.GetGameServerName()}, Began: m.GetStartedAt().AsTime().Sub(r.began)},
	}
	for _, join := range m.GetJoins() {
		entry.Joins = append(entry.Joins, join.GetRequestId())
	}
	if end := m.GetEnd(); m.GetState() == hubv1.Match_ENDED {
		entry.End = judge.End{Cause: judge.Cause(end.GetCause().String()), ExitCode: end.GetExitCode(), Log: end.GetLogTail()}
	}
	return entry
}
