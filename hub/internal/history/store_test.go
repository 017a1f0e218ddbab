package history

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

func lost(n int) *uplinkv1.Lost {
	return &uplinkv1.Lost{MatchId: idOf(n), NoticedAt: timestamppb.New(endOf(n + 7))}
}

func withTail(m *hubv1.Match, tail string) *hubv1.Match {
	m.End.LogTail, m.End.ExitCode = tail, new(int32(3))
	return m
}

func TestRecordsMeanTheSameInOneBatchOrManyAndWhenRepeated(t *testing.T) {
	const crashed, evicted, finished = hubv1.End_CRASHED, hubv1.End_EVICTED, hubv1.End_FINISHED
	cases := map[string]func(n int) (sent []proto.Message, want *hubv1.Match, events string){
		"a start runs": func(n int) ([]proto.Message, *hubv1.Match, string) {
			return []proto.Message{started(n)}, started(n), "S"
		},
		"an end follows its start": func(n int) ([]proto.Message, *hubv1.Match, string) {
			return []proto.Message{started(n), ended(n, finished)}, ended(n, finished), "SE"
		},
		"an end needs no start, and a late start changes nothing": func(n int) ([]proto.Message, *hubv1.Match, string) {
			return []proto.Message{ended(n, crashed), started(n)}, ended(n, crashed), "SE"
		},
		"a second end adds the log tail, and a third cannot replace it": func(n int) ([]proto.Message, *hubv1.Match, string) {
			want := withTail(ended(n, crashed), "boom")
			return []proto.Message{ended(n, crashed), want, withTail(ended(n, finished), "other")}, want, "SEE"
		},
		"an eviction corrects a finish, and never the reverse": func(n int) ([]proto.Message, *hubv1.Match, string) {
			return []proto.Message{ended(n, finished), ended(n, evicted), ended(n, finished)}, ended(n, evicted), "SEE"
		},
		"the true end replaces a loss": func(n int) ([]proto.Message, *hubv1.Match, string) {
			return []proto.Message{started(n), lost(n), ended(n, crashed)}, ended(n, crashed), "SEE"
		},
		"a loss changes no end": func(n int) ([]proto.Message, *hubv1.Match, string) {
			return []proto.Message{lost(n), ended(n, finished), lost(n)}, ended(n, finished), "SE"
		},
	}
	onBoth(t, func(t *testing.T, cfg Config) {
		r, n := start(t, cfg), 0
		cursor := r.cursor()
		for name, build := range cases {
			for _, together := range []bool{false, true} {
				n++
				sent, want, events := build(n)
				var firsts []*hubv1.Match
				if together {
					firsts = r.store("eu", sent...).Ended
				} else {
					for _, record := range sent {
						firsts = append(firsts, r.store("eu", record).Ended...)
					}
				}
				same(t, name+": what a repeat stored", r.store("eu", sent...), Stored{})
				same(t, name, r.get(n), in("eu", want))
				same(t, name+": first ends", len(firsts), min(len(events)-1, 1))
				same(t, name+": by player", len(r.list(filter(&hubv1.MatchFilter{Player: fmt.Sprint("p", n)}), 10)), len(firsts))
				var got strings.Builder
				for _, line := range r.story(&cursor) {
					got.WriteString(map[bool]string{true: "S", false: "E"}[strings.HasPrefix(line, "RUNNING")])
				}
				same(t, name+": events", got.String(), events)
			}
		}
		same(t, "failures", r.count("failures"), 8)
		same(t, "running matches", r.count("running_matches"), 2)
		same(t, "keys without a match", r.count("match_keys WHERE seq NOT IN (SELECT seq FROM matches)"), 0)
	})
}

func TestNoClusterChangesAnothersRows(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		r := start(t, cfg)
		r.store("eu", started(1), ended(2, hubv1.End_UNKNOWN), &uplinkv1.Dropped{Id: "d", Count: 5})
		stored := r.store("us", lost(1), in("eu", ended(2, hubv1.End_CRASHED)), &uplinkv1.Dropped{Id: "d", Count: 2})
		same(t, "what us stored", stored, Stored{Ended: []*hubv1.Match{in("us", ended(2, hubv1.End_CRASHED))}, Dropped: 2})
		same(t, "match 1", r.get(1), in("eu", started(1)))
		same(t, "match 2", r.get(2), in("eu", ended(2, hubv1.End_UNKNOWN)))
		r.store("us", ended(1, hubv1.End_FINISHED))
		same(t, "running in eu", must(r.Running(t.Context(), "eu", "")), []string{idOf(1)})
		same(t, "running in us", must(r.Running(t.Context(), "us", "")), nil)
		same(t, "match 1, which us claims to have ended", r.get(1), in("eu", started(1)))
		r.store("eu", ended(1, hubv1.End_CRASHED), ended(2, hubv1.End_FINISHED))
		same(t, "both, once eu has ended them", []*hubv1.Match{r.get(1), r.get(2)},
			[]*hubv1.Match{in("eu", ended(1, hubv1.End_CRASHED)), in("eu", ended(2, hubv1.End_FINISHED))})
	})
}

func TestDroppedCountsAreGapsAndOnlyTheirGrowthIsNews(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		r := start(t, cfg)
		cursor := r.cursor()
		for _, step := range []struct{ count, want int64 }{{3, 3}, {3, 0}, {10, 7}, {4, 0}} {
			same(t, "newly dropped", r.store("eu", &uplinkv1.Dropped{Id: "d", Count: step.count}).Dropped, step.want)
		}
		same(t, "events", r.story(&cursor), []string{"gap eu 3", "gap eu 7"})
	})
}

func TestAnyTextStaysTextAndFailsNoBatch(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		r := start(t, cfg)
		for n, text := range []string{"a\x00b", `'); DROP TABLE matches; -- ? $1 % \`, "\x1b[2J\u202e😀", "x" + strings.Repeat("é", 20_000)} {
			m, f := started(n), failure(n, hubv1.End_CRASHED)
			m.RequestId, m.Namespace, m.Fleet, m.Build, m.GameServerName, m.NodeName, m.Players[0].Id = text, text, text, text, text, text, text
			f.Namespace, f.Fleet, f.Build, f.End.LogTail = text, text, text, text
			wanted := filter(&hubv1.MatchFilter{RequestId: text, Player: text, Namespace: text, Fleet: text, Build: text})
			r.store("eu", m, f)
			running, _, err := r.LastKnown(t.Context(), wanted, []string{"eu"}, nil, 10)
			same(t, "the running match", must(running, err), []*hubv1.Match{in("eu", m)})
			r.store("eu", withTail(end(m, n, hubv1.End_CRASHED), text))
			same(t, "the ended match", r.list(wanted, 10), []*hubv1.Match{in("eu", m)})
			same(t, "its failures", len(must(r.Failures(t.Context(), &hubv1.ListFailuresRequest{Fleet: text, PageSize: 10}, nil)).GetFailures()), 2)
			if _, err := r.Get(t.Context(), text); !errors.Is(err, ErrNotFound) {
				t.Errorf("Get of an odd id: %v", err)
			}
		}
		notText, undated := ended(10, hubv1.End_FINISHED), &hubv1.Match{Id: idOf(11), State: hubv1.Match_ENDED, EndedAt: &timestamppb.Timestamp{Seconds: 1 << 62}}
		notText.Fleet = "\xff"
		stored := r.store("eu", notText, &hubv1.Match{Id: "m-\x00"}, &uplinkv1.Dropped{Id: "\x00", Count: 1}, &hubv1.End{}, undated)
		same(t, "malformed records", stored.Malformed, 4)
		same(t, "the cause of an end without one", r.get(11).GetEnd().GetCause(), hubv1.End_UNKNOWN)
	})
}

func TestHiddenPlayersAreStoredNowhere(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		secret := func(m *hubv1.Match) *hubv1.Match {
			m.Players[0].Id, m.Joins = "secret", []*hubv1.Match_Join{{PlayerIds: []string{"secret"}}}
			m.Lists = map[string]*hubv1.Match_List{"players": {Values: []string{"secret"}, Size: 1}}
			return m
		}
		before := start(t, cfg)
		before.store("eu", secret(started(1)))
		before.stop()
		cfg.HidePlayers = true
		r := start(t, cfg)
		r.store("eu", lost(1), secret(started(2)), secret(ended(3, hubv1.End_CRASHED)))
		for _, table := range []string{"matches", "running_matches", "failures"} {
			err := r.read(t.Context(), func(ctx context.Context, q tx) error {
				records, err := column[[]byte](ctx, q, "SELECT record FROM "+table)
				if len(records) == 0 || strings.Contains(fmt.Sprintf("%s", records), "secret") {
					t.Errorf("%s has %q", table, records)
				}
				return err
			})
			same(t, "the error", err, nil)
		}
		same(t, "keys", r.count(fmt.Sprint("match_keys WHERE hash = ", keyHash("player", "secret"))), 0)
	})
}

func TestARemovedClustersMatchesEndAfterAGrace(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		var etcd error
		told := 0
		r := start(t, cfg)
		watcher := &History{cfg: r.cfg, open: r.open, tried: r.tried, session: must(r.current(t.Context()))} // whose rounds only the test runs
		watcher.cfg.Enrolled = func(_ context.Context, cluster string) (bool, error) { return cluster == "eu", etcd }
		watcher.cfg.Abandoned = func(_ string, stored Stored) { told += stored.Lost }
		r.store("eu", started(1))
		r.store("gone", started(2), started(3))
		since := watcher.abandon(t.Context(), watcher.abandon(t.Context(), nil))
		r.pass(abandonAfter)
		etcd = errors.New("etcd is away")
		watcher.abandon(t.Context(), since)
		same(t, "ended within the grace, or without etcd", told, 0)
		etcd = nil
		watcher.abandon(t.Context(), since)
		same(t, "ended after it", told, 2)
		same(t, "its cause", r.get(2).GetEnd().GetCause(), hubv1.End_UNKNOWN)
		same(t, "the other cluster's", r.get(1).GetState(), hubv1.Match_RUNNING)
	})
}

func TestRetentionGoesByTheHubsClockAndForgetsNothingTwice(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		r := start(t, cfg)
		dated := func(n int, off time.Duration) *hubv1.Match {
			m := ended(n, hubv1.End_CRASHED)
			m.EndedAt = timestamppb.New(endOf(n).Add(off))
			return m
		}
		const year, day = 365 * 24 * time.Hour, 24 * time.Hour
		old := r.cursor()
		r.store("eu", append(finished(100, 100+trimRows+10), started(1), failure(2, hubv1.End_START_FAILED))...)
		r.store("ahead", dated(3, year))
		r.store("a-little-ahead", dated(7, time.Hour))
		r.pass(20 * day)
		caughtUp := r.cursor()
		r.store("behind", dated(4, -year))
		r.store("eu", dated(5, 20*day))
		same(t, "the latest end", namesOf(r.list(filter(nil), 1000)[:3]), []string{"s5", "s7", "s3"})

		r.pass(11 * day)
		eventually(t, "the oldest are trimmed", func() bool { return !r.has(7) })
		same(t, "what is left", namesOf(r.list(filter(nil), 10)), []string{"s5", "s4"})
		same(t, "failures", r.count("failures"), 2)
		same(t, "keys without a match", r.count("match_keys WHERE seq NOT IN (SELECT seq FROM matches)"), 0)
		same(t, "spans", r.count("spans"), 2)
		eventually(t, "the status says how far it reaches back", func() bool { return r.Status().Oldest.After(epoch.Add(20 * day)) })
		rest := []string{"RUNNING s4", "ENDED s4 CRASHED", "RUNNING s5", "ENDED s5 CRASHED"}
		same(t, "a watch from the last trimmed event", r.story(&caughtUp), rest)
		same(t, "a watch from before it", r.story(&old), append([]string{"gap  0"}, rest...))

		same(t, "ends that are sent again", r.store("eu", ended(100, hubv1.End_FINISHED), failure(2, hubv1.End_START_FAILED)), Stored{Expired: 2})
		same(t, "one from a clock that is ahead", r.store("a-little-ahead", dated(7, time.Hour)), Stored{Expired: 1})
		same(t, "their events", r.story(&old), nil)
		same(t, "the end of a match that still ran", len(r.store("eu", ended(1, hubv1.End_FINISHED)).Ended), 1)
		same(t, "an end once the clock is right", len(r.store("ahead", dated(6, 31*day)).Ended), 1)
	})
}

func TestADamagedRecordBlocksNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		r := start(t, cfg)
		r.store("eu", finished(1, 4)...)
		r.exec("UPDATE matches SET record = ? WHERE id = ?", []byte{0xff}, idOf(2))
		same(t, "the list", namesOf(r.list(filter(nil), 10)), []string{"s3", "", "s1"})
		r.pass(DefaultRetention)
		eventually(t, "all is trimmed", func() bool { return r.count("matches")+r.count("match_keys") == 0 })
	})
}

func TestOneClustersRunningMatchesTakeOnlyTheirShare(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		cfg.MaxBytes = 8 << 20
		r := start(t, cfg)
		large := func(n int) *hubv1.Match {
			m := started(n)
			m.Image = strings.Repeat("x", 700<<10)
			return m
		}
		r.store("eu", large(1))
		same(t, "the third start", r.store("eu", large(2), large(3)), Stored{Surplus: 1})
		same(t, "another cluster's", r.store("us", large(4)), Stored{})
		r.store("eu", ended(1, hubv1.End_FINISHED))
		same(t, "the third, after an end", r.store("eu", large(3)), Stored{})

		w := &writer{session: must(r.current(t.Context()))}
		for must(w.trimOldest(t.Context())) {
			continue
		}
		same(t, "what counts once all has made way", r.count("running_matches")+r.count("clusters WHERE running_bytes <> 0"), 0)
	})
}
