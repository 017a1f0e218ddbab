package faults_test

import (
	"context"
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

func (g *games) play(match judge.MatchKey, shared bool) {
	if _, playing := g.started.LoadOrStore(match, true); playing {
		return
	}
	n := g.played.Add(1)
	d := newDice(*seed, fmt.Sprint("match ", n))
	g.players.start(func(ctx context.Context) {
		if shared {
			sleep(g.hurry, fillingTime)
		}
		sleep(g.hurry, lengthOfMatch(d))
		state, call := judge.Ready, "Ready"
		switch {
		case shared, d.percent(10):
			state, call = judge.Shutdown, "Shutdown"
		case d.percent(3):
			state, call = judge.Reserved, "Reserve 2s"
		}
		// Only Shutdown is ever repeated: a second Ready could end the server's next match.
		for try := 1; ctx.Err() == nil && !g.isOver(match); try++ {
			g.end(ctx, judge.Ending{Match: match, At: g.now(), State: state}, fmt.Sprintf("%s #%d.%d", call, n, try))
			state, call = judge.Shutdown, "Shutdown"
		}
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

// end has the simulated game make a call, and gives that some time to take effect.
func (g *games) end(ctx context.Context, ending judge.Ending, call string) {
	record(g.recorder, &g.past.Endings, ending)
	ctx, cancel := context.WithTimeout(ctx, g.pace.stretch(endingTime))
	defer cancel()
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, rig.Call, call)
	pods := g.box.Cluster(ending.Match.Cluster).Clientset.CoreV1().Pods(namespace)
	_, _ = pods.Patch(ctx, ending.Match.Name, types.MergePatchType, patch, metav1.PatchOptions{}) // only its effect counts
	for !g.isOver(ending.Match) && sleep(ctx, 200*time.Millisecond) {
		continue
	}
}
