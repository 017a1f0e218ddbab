package gameserver

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/matchlog"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// inMatchFor follows server(ready).
func inMatchFor(d time.Duration) option {
	return func(s *snapshot) {
		s.server.MarkAllocated(now.Add(-d))
		matchlog.Begin(s.server, matchlog.Request{ID: "r1"})
	}
}

func playing(options ...option) snapshot {
	return server(ready, append([]option{owned, inMatchFor(time.Hour)}, options...)...)
}

func owned(s *snapshot) {
	s.server.UID, s.pod.Annotations[annotationCA] = "server", "ca"
	s.pod.OwnerReferences = []metav1.OwnerReference{{UID: s.server.UID, Controller: new(true)}}
}

func exitedAs(code int32, reason string) option {
	return func(s *snapshot) {
		gameExited(code)(s)
		exit := s.pod.Status.ContainerStatuses[0].State.Terminated
		if exit.Reason = reason; code != 0 {
			exit.Message = "log"
		}
	}
}

func marked(reason string) option {
	return func(s *snapshot) {
		s.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason, LastTransitionTime: metav1.NewTime(now)}}
	}
}

func onLostNode(s *snapshot)    { s.nodeLost = true }
func witnessed(s *snapshot)     { s.witness = s.pod.DeepCopy() }
func agonesSidecar(s *snapshot) { delete(s.pod.Annotations, annotationCA) }

func stateSet(state agonesv1.GameServerState) option {
	return func(s *snapshot) { s.server.Status.State = state }
}

func initFailed(s *snapshot) {
	s.pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "fetch", State: corev1.ContainerState{
		Terminated: &corev1.ContainerStateTerminated{ExitCode: 7, Message: "log"},
	}}}
}

// summary is a failure's stage, then the cause, exit code and log tail, as far as there are any.
func summary(m *hubv1.Match, f *hubv1.Failure) string {
	end, stage := m.GetEnd(), ""
	if f != nil {
		end, stage = f.GetEnd(), f.GetStage().String()
	}
	switch {
	case end == nil:
		return ""
	case end.ExitCode == nil:
		return strings.TrimSpace(stage + " " + end.GetCause().String())
	default:
		return strings.TrimSpace(fmt.Sprintln(stage, end.GetCause(), end.GetExitCode(), end.GetLogTail()))
	}
}

func TestTheTrueCauseOfAnEnd(t *testing.T) {
	const byAPI, byKubelet = "EvictionByEvictionAPI", corev1.PodReasonTerminationByKubelet
	for name, tc := range map[string]struct {
		given snapshot
		want  string
	}{
		"a clean exit":                         {playing(exitedAs(0, "")), "FINISHED 0"},
		"a crash":                              {playing(exitedAs(3, "Error")), "CRASHED 3 log"},
		"too much memory":                      {playing(exitedAs(137, "OOMKilled")), "OUT_OF_MEMORY 137 log"},
		"a signal may yet be an eviction":      {playing(exitedAs(143, "Error"), justNow), ""},
		"but not once the Pod has failed":      {playing(exitedAs(143, "Error"), justNow, podFailed("")), "CRASHED 143 log"},
		"a Pod deleted by hand":                {playing(exitedAs(143, "Error"), podDeleting), "OPERATOR 143 log"},
		"an eviction that the game obeys":      {playing(exitedAs(0, ""), podDeleting, marked(byAPI)), "EVICTED 0"},
		"a preemption":                         {playing(exitedAs(137, "Error"), podDeleting, marked("PreemptionByScheduler")), "EVICTED 137 log"},
		"an eviction that never took place":    {playing(exitedAs(3, "Error"), marked(byAPI)), "CRASHED 3 log"},
		"an eviction by the kubelet":           {playing(exitedAs(0, ""), marked(byKubelet)), "EVICTED 0"},
		"one that leaves no mark":              {playing(exitedAs(137, "Error"), podFailed("Evicted")), "EVICTED 137 log"},
		"a taint on a node that works":         {playing(exitedAs(0, ""), podDeleting, marked("DeletionByTaintManager")), "EVICTED 0"},
		"a taint on one that does not":         {playing(podDeleting, marked("DeletionByTaintManager"), witnessed, noPod, onLostNode), "NODE_LOST"},
		"the Pod of a deleted node":            {playing(marked("DeletionByPodGC"), podFailed("")), "NODE_LOST"},
		"a Pod forced off a lost node":         {playing(podDeleting, witnessed, noPod, onLostNode), "NODE_LOST"},
		"a reboot has no exit code":            {playing(exitedAs(255, "Unknown")), "NODE_LOST"},
		"a Pod that went before it was read":   {playing(exitedAs(0, ""), podDeleting, marked(byAPI), witnessed, noPod), "EVICTED 0"},
		"a crash before the Pod was deleted":   {playing(exitedAs(3, "Error"), witnessed, podDeleting), "CRASHED 3 log"},
		"a Pod that went unseen":               {playing(noPod), "UNKNOWN"},
		"a Pod that went unseen with its node": {playing(noPod, onLostNode), "NODE_LOST"},
		"a state written by hand":              {playing(stateSet(shutdown)), "OPERATOR"},
		"a state written by Agones's sidecar":  {playing(agonesSidecar, stateSet(shutdown)), "FINISHED"},
		"a match over its time":                {playing(annotated(agonesv1.AnnotationMaxMatchDuration, "1h")), "TIMED_OUT"},
		"a crash before Ready":                 {server(scheduled, exitedAs(3, "Error")), "STARTING CRASHED 3 log"},
		"a program that cannot run":            {server(scheduled, exitedAs(128, "StartError")), "STARTING START_FAILED 128 log"},
		"an init container that fails":         {server(scheduled, initFailed, podFailed("")), "STARTING START_FAILED 7 log"},
		"a Pod that the node turns away":       {server(starting, podFailed("OutOfcpu")), "STARTING START_FAILED"},
		"a start past its deadline":            {server(scheduled, annotated(agonesv1.AnnotationStartDeadline, "1s")), "STARTING START_FAILED"},
		"a crash while Reserved":               {server(reserved, exitedAs(3, "Error")), "IDLE CRASHED 3 log"},
		"an idle server on a lost node":        {server(ready, nodeGone), "IDLE NODE_LOST"},
		"an idle server that is evicted":       {server(ready, podDeleting, marked(byAPI)), "IDLE EVICTED"},
		"an idle Pod deleted is no failure":    {server(ready, podDeleting), ""},
		"nor is making way for a drain":        {server(ready, cordoned), ""},
	} {
		t.Run(name, func(t *testing.T) {
			if tc.given.pod != nil {
				TrimPod(tc.given.pod)
			}
			gs := decide(tc.given).want
			if got := summary(matchlog.Final(gs), matchlog.Failure(gs)); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestWhatAGameSaysGivesWayToWhatItsPodShows(t *testing.T) {
	calls := func(s snapshot) matchlog.End { return CallEnd(s.pod, "Shutdown") }
	silent := func(s snapshot) matchlog.End { return HealthEnd(s.server, s.pod, now) }
	evicting := []option{podDeleting, marked("EvictionByEvictionAPI")}
	for name, tc := range map[string]struct {
		says          func(snapshot) matchlog.End
		before, after []option
		// amended is empty if the Pod has nothing to add.
		want, amended string
	}{
		"a finish, and then we stop the Pod":  {calls, nil, []option{podDeleting, exitedAs(143, "Error")}, "FINISHED", ""},
		"a finish, and then a drain gets in":  {calls, nil, append(evicting, exitedAs(0, "")), "FINISHED", ""},
		"Shutdown on an eviction's SIGTERM":   {calls, evicting, []option{exitedAs(0, "")}, "EVICTED", "EVICTED 0"},
		"Shutdown on a deletion's SIGTERM":    {calls, []option{podDeleting}, []option{exitedAs(0, "")}, "OPERATOR", ""},
		"a kubelet owns up only afterwards":   {calls, nil, []option{exitedAs(0, ""), marked("TerminationByKubelet")}, "FINISHED", "EVICTED 0"},
		"a hung game still runs":              {silent, nil, nil, "UNHEALTHY", ""},
		"a hung game is killed":               {silent, nil, []option{exitedAs(137, "Error")}, "UNHEALTHY", "UNHEALTHY 137 log"},
		"a hung game fails as it is stopped":  {silent, nil, []option{exitedAs(2, "Error"), justNow}, "UNHEALTHY", "UNHEALTHY 2 log"},
		"it was killed before the verdict":    {silent, []option{exitedAs(137, "Error")}, nil, "UNHEALTHY 137 log", ""},
		"it was silent because it was dead":   {silent, []option{exitedAs(3, "Error")}, nil, "CRASHED 3 log", ""},
		"which the kubelet says late":         {silent, nil, []option{exitedAs(3, "Error")}, "UNHEALTHY", "CRASHED 3 log"},
		"it choked on its memory":             {silent, nil, []option{exitedAs(137, "OOMKilled"), justNow}, "UNHEALTHY", "OUT_OF_MEMORY 137 log"},
		"it was silent because it was to go":  {silent, evicting, nil, "EVICTED", ""},
		"an earlier run says nothing of this": {silent, []option{restartedAgo(2 * time.Hour)}, nil, "UNHEALTHY", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := playing(tc.before...)
			matchlog.Stop(s.server, tc.says(s), now)
			s.server.MarkShutdown()
			for _, change := range tc.after {
				change(&s)
			}
			if got, amended := summary(matchlog.Final(s.server), nil), summary(Amend(s.server, s.pod)); got != tc.want || amended != tc.amended {
				t.Errorf("got %q and then %q, want %q and then %q", got, amended, tc.want, tc.amended)
			}
		})
	}
}

func TestAMatchIsTimedFromItsStart(t *testing.T) {
	limit := func(d string) option { return annotated(agonesv1.AnnotationMaxMatchDuration, d) }
	over := outcome{State: shutdown, Cause: agonesv1.CauseMatchTimedOut}
	checkDecisions(t, map[string]decision{
		"within its time":              {playing(limit("61m")), outcome{State: allocated, Recheck: time.Minute}},
		"a re-allocation adds none":    {playing(limit("1h"), allocatedAgo(0)), over},
		"0 is no limit":                {playing(limit("0")), outcome{State: allocated}},
		"on a development server":      {playing(limit("1h"), development, noPod), over},
		"a reservation is no match":    {playing(limit("1h"), stateSet(reserved)), outcome{State: reserved}},
		"one begun by hand starts now": {server(allocated, limit("1m")), outcome{State: allocated, Recheck: time.Minute}},
		"even if it bears an old time": {server(allocated, limit("1m"), annotated(agonesv1.AnnotationAllocatedAt, "2029-01-01T00:00:00Z")), outcome{State: allocated, Recheck: time.Minute}},
		"or Agones's":                  {server(allocated, limit("1m"), allocatedAgo(time.Hour)), outcome{State: allocated, Recheck: time.Minute}},
	})
}

func TestAWitnessIsKeptOnlyWhileItsServerLives(t *testing.T) {
	s := playing()
	w := &witnesses{byServer: map[types.UID]*corev1.Pod{}, server: func(types.NamespacedName) (*agonesv1.GameServer, bool) { return s.server, true }}
	crashed, deleted := playing(gameExited(1)).pod, playing(gameExited(1), podDeleting).pod
	w.observePod(nil, s.pod)
	w.observePod(s.pod, crashed)
	if len(w.byServer) != 0 {
		t.Error("a Pod that is still there has a witness")
	}
	w.observePod(crashed, deleted)
	w.observePod(deleted, nil)
	if got := w.of(s.server, nil, "discarded"); got != crashed {
		t.Errorf("the witness is %v, want the version that crashed before it was deleted", got)
	}
	s.server.MarkShutdown()
	w.observeServer(nil, s.server)
	w.observePod(deleted, nil)
	if len(w.byServer) != 0 {
		t.Error("a server that has ended has a witness")
	}
}

func TestThePodOfAKeptServerIsStopped(t *testing.T) {
	kept := func(s *snapshot) {
		s.server.OwnerReferences = []metav1.OwnerReference{{Kind: "GameServerSet", Controller: new(true)}}
		s.server.Annotations[agonesv1.AnnotationTTLAfterFailed] = "1h"
	}
	for name, tc := range map[string]struct {
		given snapshot
		want  bool
	}{
		"its game still runs":      {server(unhealthyState, kept), true},
		"its game would run again": {server(unhealthyState, kept, gameExited(1), restartPolicy(corev1.RestartPolicyAlways)), true},
		"it stops by itself":       {server(unhealthyState, kept, gameExited(1)), false},
		"it has not failed":        {server(allocated, kept), false},
		"a single server runs on":  {server(unhealthyState, annotated(agonesv1.AnnotationTTLAfterFailed, "1h")), false},
	} {
		if got := reviseEviction(tc.given.server, tc.given.pod).Spec.ActiveDeadlineSeconds != nil; got != tc.want {
			t.Errorf("%s: stopped is %t, want %t", name, got, tc.want)
		}
	}
}

func TestTheGameKeepsItsLastWordsUnlessItsTemplateSaysOtherwise(t *testing.T) {
	for given, want := range map[corev1.TerminationMessagePolicy]corev1.TerminationMessagePolicy{"": "FallbackToLogsOnError", "File": "File"} {
		pod := podFor(func(gs *agonesv1.GameServer) { gs.Spec.Template.Spec.Containers[0].TerminationMessagePolicy = given })
		if got := pod.Spec.Containers[0].TerminationMessagePolicy; got != want {
			t.Errorf("the policy %q became %q, want %q", given, got, want)
		}
	}
}

func TestAFailureInARushNamesItsNode(t *testing.T) {
	gs := decide(server(starting, noAddress, boundFor(0), inRush, gameExited(1))).want
	if got := matchlog.Failure(gs).GetNodeName(); got != "node-1" {
		t.Errorf("the failure is on node %q", got)
	}
}
