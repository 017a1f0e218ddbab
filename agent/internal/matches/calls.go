package matches

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/matches/backlog"
	"github.com/regatta-dev/regatta/agent/internal/matchlog"
	"github.com/regatta-dev/regatta/agent/internal/servers"
	"github.com/regatta-dev/regatta/internal/match"
	"github.com/regatta-dev/regatta/internal/wait"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const (
	defaultPage, maxPage = 100, 1000
	// pageBytes bounds a page's matches beyond the first.
	pageBytes = 256 << 10
)

// Find answers a FindMatches. It sees every allocation that has been answered.
func (r *Recorder) Find(ctx context.Context, call *uplinkv1.FindMatches) *uplinkv1.Result {
	wanted := cmp.Or(proto.CloneOf(call.GetFilter()), &hubv1.MatchFilter{})
	wanted.Cluster = ""
	filter, err := match.NewFilter(wanted, call.GetNamespaces())
	if err != nil {
		return &uplinkv1.Result{Outcome: uplinkv1.Result_INVALID, Message: err.Error()}
	}
	if !r.awaitReady(ctx) {
		return notReady()
	}
	candidates := r.candidates(filter)
	if call.GetAfterStartedAt() != nil {
		after := match.Place{StartedAt: call.GetAfterStartedAt().AsTime(), ID: call.GetAfterId()}
		candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return c.Compare(after) <= 0 })
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return a.Compare(b.Place) })
	limit := min(cmp.Or(max(int(call.GetLimit()), 0), defaultPage), maxPage)
	return found(page(candidates, filter, limit))
}

// A candidate may pass a filter. A running match is made only if it is needed, which is the dear part of a search.
type candidate struct {
	match.Place

	// One of these is set.
	running *entry
	made    *hubv1.Match
}

// candidates returns every match that a filter selects, and perhaps a few others.
func (r *Recorder) candidates(f match.Filter) []candidate {
	if f.GetId() != "" {
		return r.lookUpAll([]string{f.GetId()})
	}
	if name := cmp.Or(f.GetRequestId(), f.GetPlayer()); name != "" {
		return r.withKey(backlog.KeyOf(name))
	}
	running := r.index.entriesWhere(mayHold(f))
	all := make([]candidate, len(running))
	for i, e := range running {
		all[i] = candidate{Place: match.Place{StartedAt: e.startedAt, ID: e.running}, running: e}
	}
	return all
}

// withKey returns the matches that have a key, running or ended.
func (r *Recorder) withKey(key backlog.Key) []candidate {
	var ids []string
	for _, e := range r.index.entriesWhere(func(e *entry) bool {
		return slices.Contains(e.runningKeys, key) || slices.Contains(e.listedKeys, key) || slices.Contains(e.endedKeys, key)
	}) {
		ids = append(append(ids, e.running), e.ended...)
	}
	// Only now: an end is in the backlog before it leaves the index.
	ids = append(ids, r.opts.Backlog.WithKey(key)...)
	slices.Sort(ids)
	return r.lookUpAll(slices.Compact(ids))
}

func (r *Recorder) lookUpAll(ids []string) (known []candidate) {
	for _, id := range ids {
		if m := r.lookUp(id); m != nil {
			known = append(known, candidate{Place: match.PlaceOf(m), made: m})
		}
	}
	return known
}

// mayHold returns a test of running matches, for a filter that names no id, request or player.
func mayHold(f match.Filter) func(*entry) bool {
	outline := &hubv1.Match{State: hubv1.Match_RUNNING, StartedAt: &timestamppb.Timestamp{}}
	return func(e *entry) bool {
		if e.running == "" {
			return false
		}
		outline.Namespace, outline.Fleet, outline.Build = e.server.Namespace, e.server.Labels[agonesv1.LabelFleet], e.build
		outline.Labels = e.server.Labels
		outline.StartedAt.Seconds, outline.StartedAt.Nanos = e.startedAt.Unix(), int32(e.startedAt.Nanosecond())
		return f.Holds(outline)
	}
}

// page returns the first of the sorted candidates that pass.
func page(candidates []candidate, f match.Filter, limit int) *uplinkv1.FoundMatches {
	p, room := &uplinkv1.FoundMatches{}, pageBytes
	for _, c := range candidates {
		m := c.made
		if m == nil {
			m = c.running.match()
		}
		if !f.Holds(m) {
			continue
		}
		if len(p.Matches) > 0 {
			room -= proto.Size(m)
		}
		if len(p.Matches) == limit || room < 0 {
			p.More = true
			break
		}
		p.Matches = append(p.Matches, m)
	}
	return p
}

// lookUp returns a match that runs, or whose end the backlog or a server still has, and else nil.
func (r *Recorder) lookUp(id string) *hubv1.Match {
	e := r.index.entryOf(id)
	if e != nil && e.running == id {
		return e.match()
	}
	record := r.opts.Backlog.Get(id) // which may have been amended
	if record == nil && e != nil {
		record = e.end(id)
	}
	return record.GetMatch()
}

// End answers an EndMatch. Its write is guarded, so it never ends a later match on the same server.
func (r *Recorder) End(ctx context.Context, call *uplinkv1.EndMatch) *uplinkv1.Result {
	if !r.awaitReady(ctx) {
		return notReady()
	}
	id, answer := call.GetMatchId(), &uplinkv1.FoundMatches{}
	if e := r.index.entryOf(id); e != nil && e.running == id {
		stored, err := r.opts.Store.Mutate(ctx, servers.Key(e.server), e.server.UID, func(gs *agonesv1.GameServer) error {
			answer.EndedNow = matchlog.EndForOperator(gs, id, call.GetMessage(), time.Now())
			return nil
		})
		switch {
		case apierrors.IsNotFound(err):
			answer.EndedNow = false
		case err != nil:
			return &uplinkv1.Result{Outcome: uplinkv1.Result_UNKNOWN, Message: err.Error()}
		case answer.GetEndedNow():
			r.opts.Events.Normal(stored, agonesv1.CauseMatchEnded, matchlog.Explain("Match ended", stored))
		}
	}
	// The match is over. If that was another's doing, the watch may have yet to say how.
	m := r.lookUp(id)
	for m.GetState() == hubv1.Match_RUNNING {
		if !wait.Sleep(ctx, gather) {
			return &uplinkv1.Result{Outcome: uplinkv1.Result_UNKNOWN, Message: "the match is over, and the agent has yet to learn how it ended"}
		}
		m = r.lookUp(id)
	}
	if m != nil {
		answer.Matches = []*hubv1.Match{m}
	}
	return found(answer)
}

func (r *Recorder) awaitReady(ctx context.Context) bool {
	select {
	case <-r.ready:
	case <-ctx.Done():
	}
	return r.isReady()
}

func notReady() *uplinkv1.Result {
	return &uplinkv1.Result{Outcome: uplinkv1.Result_OVERLOADED, Message: "the agent has just taken over, and is still reading its matches"}
}

func found(answer *uplinkv1.FoundMatches) *uplinkv1.Result {
	return &uplinkv1.Result{Outcome: uplinkv1.Result_FOUND, Found: answer}
}
