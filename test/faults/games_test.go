package faults_test

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/regatta-dev/regatta/test/internal/judge"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

const (
	// fillingTime is how long a shared match waits for more players.
	fillingTime = time.Second
	// endingTime is how long a game waits to see its match end, before it calls Shutdown.
	endingTime = 3 * time.Second
)

// games plays each match that a caller was told of, and no other: so a
// server that was allocated for nobody stays so, unless it is taken back.
type games struct {
	*run
	players *crew
	hurry   context.Context // ends when matches are to be cut short
	finish  func()
	started sync.Map // of judge.MatchKey
	played  atomic.Int64
	// endedLate counts the answers to an EndMatch that was sent during a later match.
	endedLate atomic.Int64
}

func newGames(r *run) *games {
	g := &games{run: r, players: newCrew(r.t)}
	var cutShort context.CancelFunc
	g.hurry, cutShort = context.WithCancel(g.players.ctx)
	g.finish = func() {
		cutShort()
		giveUp := time.AfterFunc(rig.Timeout, g.players.dismiss)
		if g.players.working.Wait(); !giveUp.Stop() {
			r.t.Error("some games could not end their matches")
		}
	}
	return g
}

func (g *games) play(m match, shared bool) {
	if _, playing := g.started.LoadOrStore(m.MatchKey, true); playing {
		return
	}
	n := g.played.Add(1)
	game := &game{games: g, match: m, n: n, dice: newDice(*seed, fmt.Sprint("match ", n))}
	g.players.start(func(ctx context.Context) {
		if shared {
			sleep(g.hurry, fillingTime)
		}
		sleep(g.hurry, lengthOfMatch(game.dice))
		game.fate(shared)(ctx)
	})
}

// lengthOfMatch is mostly short, for throughput, and sometimes spans many faults and edits.
func lengthOfMatch(d dice) time.Duration {
	switch {
	case d.percent(92):
		return d.between(200*time.Millisecond, time.Second)
	case d.percent(90):
		return d.between(time.Second, 6*time.Second)
	default:
		return d.between(10*time.Second, time.Minute)
	}
}

// game is the nth match that is played.
type game struct {
	*games
	match
	n    int64
	dice dice
}

// fate chooses how the match ends.
func (g *game) fate(shared bool) func(context.Context) {
	mishaps := []func(context.Context){g.crash, g.runOutOfMemory, g.beEvicted, g.beEnded}
	switch {
	case g.n <= 2*int64(len(mishaps)), g.dice.percent(len(mishaps)): // so that even the shortest run has each
		return mishaps[g.n%int64(len(mishaps))]
	case shared, g.dice.percent(7):
		return func(ctx context.Context) { g.call(ctx, judge.Shutdown, "Shutdown") }
	case g.dice.percent(3):
		return func(ctx context.Context) { g.call(ctx, judge.Reserved, "Reserve 2s") }
	case g.dice.percent(2):
		return g.beEndedWhileFinishing
	case g.endedLate.Load() < leastEndedLate || g.dice.percent(3):
		return g.beEndedLate
	default:
		return g.callReady
	}
}

func (g *game) callReady(ctx context.Context) { g.call(ctx, judge.Ready, "Ready") }

// call repeats only Shutdown: a second Ready could end the server's next match.
func (g *game) call(ctx context.Context, state judge.State, call string) {
	for try := 1; ctx.Err() == nil && !g.isOver(g.MatchKey); try++ {
		g.direct(ctx, state, judge.End{Cause: judge.Finished}, map[string]string{rig.Call: fmt.Sprintf("%s #%d.%d", call, g.n, try)})
		state, call = judge.Shutdown, "Shutdown"
	}
}

func (g *game) crash(ctx context.Context) {
	end := judge.End{Cause: judge.Crashed, ExitCode: 1 + g.dice.Int32N(127), Log: fmt.Sprintf("game %d is losing its grip\npanic: game %[1]d fell over", g.n)}
	g.fail(ctx, end, map[string]string{rig.Exit: fmt.Sprint(end.ExitCode), rig.Log: end.Log})
}

func (g *game) runOutOfMemory(ctx context.Context) {
	const killed = 137
	g.fail(ctx, judge.End{Cause: judge.OutOfMemory, ExitCode: killed}, map[string]string{rig.OOMKill: "true"})
}

func (g *game) beEvicted(ctx context.Context) {
	g.fail(ctx, judge.End{Cause: judge.Evicted}, map[string]string{rig.Fail: "Evicted"})
}

func (g *game) fail(ctx context.Context, end judge.End, annotations map[string]string) {
	for ctx.Err() == nil && !g.isOver(g.MatchKey) {
		g.direct(ctx, judge.Unhealthy, end, annotations)
	}
}

// direct annotates the simulated Pod, and gives that some time to end the match.
func (g *game) direct(ctx context.Context, state judge.State, end judge.End, annotations map[string]string) {
	patch, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {Annotations: annotations}})
	if err != nil {
		g.t.Error(err)
	}
	record(g.recorder, &g.past.Endings, judge.Ending{Match: g.MatchKey, At: g.now(), State: state, End: end})
	ctx, cancel := context.WithTimeout(ctx, g.pace.stretch(endingTime))
	defer cancel()
	pods := g.box.Cluster(g.Cluster).Clientset.CoreV1().Pods(namespace)
	_, _ = pods.Patch(ctx, g.Name, types.MergePatchType, patch, metav1.PatchOptions{}) // only its effect counts
	for !g.isOver(g.MatchKey) && sleep(ctx, 200*time.Millisecond) {
		continue
	}
}
