package history

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/regatta-dev/regatta/internal/match"
	"github.com/regatta-dev/regatta/internal/sandbox/postgrestest"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

func TestMain(m *testing.M) {
	release := postgrestest.Hold()
	code := m.Run()
	release()
	if err := goleak.Find(); err != nil && code == 0 {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// databases makes an empty one of each kind.
var databases = map[string]func(testing.TB) Config{
	"SQLite":     func(t testing.TB) Config { return Config{Dir: filepath.Join(t.TempDir(), "a b?#%", "history")} },
	"PostgreSQL": func(t testing.TB) Config { return Config{URL: postgrestest.URL(t)} },
}

func onBoth(t *testing.T, test func(*testing.T, Config)) {
	t.Parallel()
	for name, empty := range databases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, empty(t))
		})
	}
}

// epoch is when a rig's clock starts, and when match 0 ends. Each later match ends a millisecond later.
var epoch = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

// rig is a running history whose clock a test can set forward.
type rig struct {
	*History

	t     testing.TB
	ahead atomic.Int64
	stop  func()
}

var testsBegan = time.Now()

func launch(t testing.TB, cfg Config) *rig {
	r := &rig{t: t}
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	cfg.Now = func() time.Time { return epoch.Add(time.Since(testsBegan) + time.Duration(r.ahead.Load())) }
	r.History = must(New(cfg))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(r.stop)
	return r
}

func start(t testing.TB, cfg Config) *rig {
	t.Helper()
	r := launch(t, cfg)
	r.await(Up)
	return r
}

func (r *rig) await(state State) {
	r.t.Helper()
	eventually(r.t, "the history is "+string(state), func() bool { return r.Status().State == state })
}

func (r *rig) pass(d time.Duration) { r.ahead.Add(int64(d)) }

func recordsOf(messages ...proto.Message) (records []*uplinkv1.Record) {
	for _, message := range messages {
		record := &uplinkv1.Record{}
		switch m := proto.Clone(message).(type) {
		case *hubv1.Match:
			record.Kind = &uplinkv1.Record_Match{Match: m}
		case *hubv1.Failure:
			record.Kind = &uplinkv1.Record_Failure{Failure: m}
		case *uplinkv1.Lost:
			record.Kind = &uplinkv1.Record_Lost{Lost: m}
		case *uplinkv1.Dropped:
			record.Kind = &uplinkv1.Record_Dropped{Dropped: m}
		}
		records = append(records, record)
	}
	return records
}

func (r *rig) store(cluster string, messages ...proto.Message) Stored {
	r.t.Helper()
	stored, err := r.Store(r.t.Context(), cluster, recordsOf(messages...))
	if err != nil {
		r.t.Fatal(err)
	}
	return stored
}

func (r *rig) get(n int) *hubv1.Match { return must(r.Get(r.t.Context(), idOf(n))) }

func (r *rig) has(n int) bool {
	_, err := r.Get(r.t.Context(), idOf(n))
	return err == nil
}

func (r *rig) cursor() string { return must(r.Cursor(r.t.Context())) }

func filter(f *hubv1.MatchFilter, namespaces ...string) match.Filter {
	return must(match.NewFilter(f, namespaces))
}

// list returns the matches of all pages.
func (r *rig) list(f match.Filter, size int) (matches []*hubv1.Match) {
	for token := ""; ; {
		page := must(r.Ended(r.t.Context(), f, size, token))
		if matches, token = append(matches, page.Matches...), page.Next; token == "" {
			return matches
		}
	}
}

// story returns the events after a cursor, in words, and moves the cursor.
func (r *rig) story(cursor *string) (lines []string) {
	for {
		events := must(r.Events(r.t.Context(), *cursor))
		if len(events) == 0 {
			return lines
		}
		for _, e := range events {
			line := fmt.Sprint("gap ", e.GetGap().GetCluster(), " ", e.GetGap().GetDropped())
			if m := e.GetStarted(); m != nil {
				line = fmt.Sprint(m.GetState(), " ", m.GetGameServerName())
			} else if m := e.GetEnded(); m != nil {
				line = fmt.Sprint(m.GetState(), " ", m.GetGameServerName(), " ", m.GetEnd().GetCause())
			}
			lines, *cursor = append(lines, line), e.GetCursor()
		}
	}
}

func (r *rig) count(table string) (rows int) {
	r.t.Helper()
	if err := r.read(r.t.Context(), func(ctx context.Context, t tx) error { return t.first(ctx, "SELECT count(*) FROM "+table, nil, &rows) }); err != nil {
		r.t.Fatal(err)
	}
	return rows
}

func (r *rig) exec(statement string, args ...any) {
	r.t.Helper()
	s := must(r.current(r.t.Context()))
	if err := s.transact(r.t.Context(), s.writer, nil, func(t tx) error { return t.exec(r.t.Context(), statement, args...) }); err != nil {
		r.t.Fatal(err)
	}
}

func idOf(n int) string { return match.ID("games", fmt.Sprint(n), "") }

func namesOf(matches []*hubv1.Match) (names []string) {
	for _, m := range matches {
		names = append(names, m.GetGameServerName())
	}
	return names
}

func endOf(n int) time.Time { return epoch.Add(time.Duration(n) * time.Millisecond) }

func started(n int) *hubv1.Match {
	return &hubv1.Match{
		Id: idOf(n), RequestId: fmt.Sprint("r", n), Namespace: "games", Fleet: "arena", Build: "b1", GameServerName: fmt.Sprint("s", n),
		Players: []*hubv1.Player{{Id: fmt.Sprint("p", n)}}, State: hubv1.Match_RUNNING, StartedAt: timestamppb.New(endOf(n).Add(-time.Minute)),
	}
}

func ended(n int, cause hubv1.End_Cause) *hubv1.Match { return end(started(n), n, cause) }

func end(m *hubv1.Match, n int, cause hubv1.End_Cause) *hubv1.Match {
	m.State, m.EndedAt, m.End = hubv1.Match_ENDED, timestamppb.New(endOf(n)), &hubv1.End{Cause: cause}
	return m
}

func finished(from, to int) (matches []proto.Message) {
	for n := from; n < to; n++ {
		matches = append(matches, ended(n, hubv1.End_FINISHED))
	}
	return matches
}

func failure(n int, cause hubv1.End_Cause) *hubv1.Failure {
	return &hubv1.Failure{
		Id: match.FailureID(fmt.Sprint(n)), Stage: hubv1.Failure_STARTING, Namespace: "games", Fleet: "arena", Build: "b1",
		GameServerName: fmt.Sprint("s", n), FailedAt: timestamppb.New(endOf(n)), End: &hubv1.End{Cause: cause},
	}
}

func in(cluster string, m *hubv1.Match) *hubv1.Match {
	m = proto.CloneOf(m)
	m.Cluster = cluster
	return m
}

// playerOf gives each player of a realistic match about ten matches in all.
func playerOf(n, seat, matches int) string {
	player := (uint64(n)*10 + uint64(seat)) * 2654435761 % uint64(max(matches, 10))
	return fmt.Sprintf("%08x-7c1e-4b5a-9d3f-%012x", uint32(player*2246822519), player)
}

// realistic is a running match of ten players, each with latencies to three regions.
func realistic(n, matches int) *hubv1.Match {
	m := started(n)
	m.RequestId = fmt.Sprintf("%08x-51f0-4e2b-8a6c-%012x", uint32(n*2654435761), n)
	m.Fleet, m.Build, m.Image = fmt.Sprint("arena-", n%8), fmt.Sprint("7d9f8c6b5", n%16), "registry.example.com/studio/arena:1.42.0"
	m.GameServerName, m.NodeName = fmt.Sprintf("%s-x7k2p-%05x", m.GetFleet(), n), fmt.Sprint("gke-games-pool-1-8f3a2c1d-", n%200)
	m.Address, m.Ports = "203.0.113.17", []*hubv1.AllocateResponse_Port{{Name: "game", Port: 7000 + int32(n%1000)}}
	m.Labels = map[string]string{"agones.dev/fleet": m.GetFleet(), "agones.dev/gameserverset": m.GetFleet() + "-x7k2p", "mode": "ranked", "map": "harbour"}
	m.Annotations = map[string]string{"agones.dev/sdk-version": "1.0.0", "example.com/ticket": m.GetRequestId()}
	m.Origin, m.ServerCreatedAt, m.Players = hubv1.Match_HUB, timestamppb.New(endOf(n).Add(-time.Hour)), nil
	for seat := range 10 {
		latency := func(ms int) *durationpb.Duration { return durationpb.New(time.Duration(ms+seat) * time.Millisecond) }
		m.Players = append(m.Players, &hubv1.Player{
			Id: playerOf(n, seat, matches), Latencies: map[string]*durationpb.Duration{"eu-west": latency(20), "us-east": latency(90), "ap-south": latency(180)},
		})
	}
	return m
}
