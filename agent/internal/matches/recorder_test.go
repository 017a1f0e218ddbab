package matches

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/matches/backlog"
	"github.com/regatta-dev/regatta/agent/internal/matchlog"
	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func TestEveryWayForAMatchToEndReachesTheHistory(t *testing.T) {
	for name, tc := range map[string]struct {
		end  func(*world)
		want string
	}{
		"its game is Ready again":           {func(w *world) { w.finish("gs-0") }, "FINISHED"},
		"its game crashes":                  {func(w *world) { w.fail("gs-0", hubv1.End_CRASHED) }, "CRASHED"},
		"its server is deleted":             {func(w *world) { w.delete("gs-0") }, "OPERATOR"},
		"its server goes with no finalizer": {func(w *world) { w.Edit("gs-0", nil) }, "OPERATOR"},
		"its server goes unseen, despite its finalizer": {func(w *world) {
			w.Edit("gs-0", func(gs *agonesv1.GameServer) { gs.Finalizers = []string{agonesv1.Finalizer} })
			w.Edit("gs-0", nil)
		}, "UNKNOWN"},
		"its server has lost all its record": {func(w *world) { w.Add("gs-0", "arena") }, "UNKNOWN"},
		"its state is written by hand, and mended later": {func(w *world) {
			w.Edit("gs-0", func(gs *agonesv1.GameServer) { gs.Status.State = agonesv1.StateReady })
			pass(auditPeriod + time.Minute)
			w.Edit("gs-0", func(gs *agonesv1.GameServer) { matchlog.Mend(gs, matchlog.ByHand, time.Now()) })
		}, "OPERATOR"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(t *testing.T, w *world) {
				id := w.allocate("gs-0", "request")
				pass(prompt)
				w.expect(t, "RUNNING", id)
				tc.end(w)
				pass(prompt)
				w.expect(t, tc.want, id)
				pass(time.Hour)
				_, received := w.hub.counts()
				if _, puts := w.storage.Counts(); received != 2 || puts != 0 {
					t.Errorf("%d records were sent and %d saved, want the start and the end, and none", received, puts)
				}
			})
		})
	}
}

func TestAServerThatTheStoreListsAgainKeepsItsMatch(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		id := w.allocate("gs-0", "")
		w.observeServer(w.Get("gs-0"), nil)
		pass(time.Second)
		w.observeServer(nil, w.Get("gs-0").DeepCopy())
		pass(time.Second)
		w.expect(t, "RUNNING", id)
	})
}

func TestNothingIsKeptOfServersThatHaveGone(t *testing.T) {
	simulate(t, 3, func(t *testing.T, w *world) {
		w.allocate("gs-0", "a")
		w.allocate("gs-1", "b")
		w.fail("gs-1", hubv1.End_UNHEALTHY)
		w.fail("gs-2", hubv1.End_CRASHED)
		w.observePod(nil, exitedPod("gs-2"))
		w.observePod(exitedPod("gs-2"), nil)
		for _, gs := range w.Servers() {
			w.delete(gs.Name)
		}
		pass(2 * awaitPodFor)
		x := w.index
		x.lock()
		defer x.mu.Unlock()
		if sizes := [...]int{len(x.entries), len(x.byID), len(x.owed), len(x.exited), len(x.held), len(x.gone)}; sizes != [6]int{} {
			t.Errorf("the index still holds %v", sizes)
		}
	})
}

func exitedPod(server string) *corev1.Pod {
	gs := &agonesv1.GameServer{}
	gs.Name, gs.UID = server, types.UID(server)
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:            server,
			Annotations:     map[string]string{agonesv1.AnnotationContainer: "game"},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(gs, agonesv1.GroupVersion.WithKind("GameServer"))},
		},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
			Name: "game", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
				ExitCode: 137, Message: "stuck", FinishedAt: metav1.NewTime(time.Now().Add(time.Minute)),
			}},
		}}},
	}
}

func TestAnExitIsAddedToAFailureWheneverItIsSeen(t *testing.T) {
	exit := func(w *world) { w.observePod(nil, exitedPod("gs-0")) }
	fail := func(w *world) { w.fail("gs-0", hubv1.End_UNHEALTHY) }
	remove := func(w *world) { w.delete("gs-0") }
	for name, steps := range map[string][]func(*world){
		"after the end":             {fail, exit},
		"before it":                 {exit, fail},
		"after the server has gone": {fail, remove, exit},
		"only as the Pod goes":      {fail, func(w *world) { w.observePod(exitedPod("gs-0"), nil) }},
		"by the next leader":        {fail, (*world).restart, exit},
	} {
		for _, inMatch := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", in a match: ", inMatch), func(t *testing.T) {
				simulate(t, 1, func(t *testing.T, w *world) {
					id := match.FailureID("gs-0")
					if inMatch {
						id = w.allocate("gs-0", "")
					}
					for _, step := range steps {
						step(w)
						pass(time.Second)
					}
					if end := backlog.EndOf(w.hub.record(id)); end.GetCause() != hubv1.End_UNHEALTHY || end.GetExitCode() != 137 || end.GetLogTail() != "stuck" {
						t.Errorf("the end is %v", end)
					}
				})
			})
		}
	}
}

func TestAGameThatIsStoppedForAnOperatorIsNoNews(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.allocate("gs-0", "")
		w.Edit("gs-0", func(gs *agonesv1.GameServer) { gs.DeletionTimestamp = new(metav1.Now()) })
		pass(time.Second)
		_, before := w.hub.counts()
		w.observePod(nil, exitedPod("gs-0"))
		pass(time.Second)
		if _, after := w.hub.counts(); after != before {
			t.Errorf("%d more records were sent", after-before)
		}
	})
}

func TestABuildIsNamedByItsFleetsTemplate(t *testing.T) {
	template := agonesv1.GameServerTemplateSpec{Spec: agonesv1.GameServerSpec{Container: "game"}}
	want := template.Hash()[:10]
	for name, set := range map[string]*agonesv1.GameServerSet{
		"a set that has the template": {Spec: agonesv1.GameServerSetSpec{Template: template}},
		"one that a webhook changed":  {ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{agonesv1.AnnotationTemplateHash: template.Hash()}}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 3, func(t *testing.T, w *world) {
				set.UID = "set"
				w.builds.observe(nil, set)
				for _, server := range []string{"gs-0", "gs-1"} {
					w.Edit(server, func(gs *agonesv1.GameServer) {
						gs.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, agonesv1.GroupVersion.WithKind("GameServerSet"))}
					})
				}
				owned, single := w.allocate("gs-0", ""), w.allocate("gs-2", "")
				w.builds.observe(set, nil)
				w.fail("gs-1", hubv1.End_CRASHED)
				pass(prompt)
				got := [...]string{
					w.hub.record(owned).GetMatch().GetBuild(), w.hub.record(match.FailureID("gs-1")).GetFailure().GetBuild(),
					w.hub.record(single).GetMatch().GetBuild(),
				}
				if got != [...]string{want, want, ""} {
					t.Errorf("the builds are %q, want %s for the set's, though it is deleted, and none for a single server", got, want)
				}
			})
		})
	}
}

func TestWithNoHubEachEndIsOnlyLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w world
		var log strings.Builder
		w.Add("gs-0", "arena")
		w.Recorder = New(Options{Store: store{w.Connect(), &w.Cluster}, Log: slog.New(slog.NewTextHandler(&log, nil))})
		go func() { _ = w.Start(t.Context()) }()
		synctest.Wait()
		id := w.allocate("gs-0", "")
		w.fail("gs-0", hubv1.End_CRASHED)
		if took := w.delete("gs-0"); took != 0 {
			t.Errorf("the finalizer waited %v", took)
		}
		w.Drain(t.Context())
		pass(time.Minute)
		if text := log.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, id) || !strings.Contains(text, "CRASHED") {
			t.Errorf("the log has:\n%s", text)
		}
		if len(w.index.owed)+len(w.index.entries) > 0 {
			t.Errorf("the index still has %v and %v", w.index.owed, w.index.entries)
		}
	})
}
