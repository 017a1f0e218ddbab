package matches_test

import (
	"fmt"
	"strings"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// ending is one way for a match in eu to end.
type ending struct {
	cause    hubv1.End_Cause
	exitCode int32  // 0 is not checked
	log      string // likewise if empty
	template func(studio) option
	flags    []string // of its allocation
	deed     func(studio, *hubv1.AllocateResponse)
}

func told(command string) func(studio, *hubv1.AllocateResponse) {
	return func(s studio, server *hubv1.AllocateResponse) { s.tell(server, command) }
}

func deleting(kind string) func(studio, *hubv1.AllocateResponse) {
	return func(s studio, server *hubv1.AllocateResponse) {
		s.kubectl("eu", "delete", kind, server.GetGameServerName(), "--wait=false")
	}
}

func with(change option) func(studio) option { return func(studio) option { return change } }

var endings = map[string]ending{
	"ready":    {cause: hubv1.End_FINISHED, deed: told("READY")},
	"shutdown": {cause: hubv1.End_FINISHED, deed: told("EXIT")},
	"crash":    {cause: hubv1.End_CRASHED, exitCode: 3, log: "The game crashed on purpose", deed: told("CRASH 3")},
	// The server is Unhealthy while its game still runs, so the log comes later than the cause.
	"hang": {cause: hubv1.End_UNHEALTHY, exitCode: 137, log: "Listening for players", deed: told("HANG"), template: with(func(t *agonesv1.GameServerTemplateSpec) {
		t.Spec.Health = agonesv1.Health{InitialDelaySeconds: 1, PeriodSeconds: 2, FailureThreshold: 3}
		t.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(2))
	})},
	// The game exits with 0 when it is told to stop, which must not pass for a finish.
	"eviction": {cause: hubv1.End_EVICTED, deed: evict, template: with(func(t *agonesv1.GameServerTemplateSpec) {
		t.Spec.Eviction = &agonesv1.Eviction{Safe: agonesv1.EvictionSafeAlways}
	})},
	"lost-node": {cause: hubv1.End_NODE_LOST, deed: loseNode, template: func(s studio) option {
		return on(sandbox.Cluster("eu").PrivateNode(s.t, rig.Node{Kind: rig.Process}))
	}},
	"no-claim":       {cause: hubv1.End_TAKEN_BACK, flags: []string{"--claim-deadline", "1s"}},
	"server-deleted": {cause: hubv1.End_OPERATOR, deed: deleting("gameserver")},
	"pod-deleted":    {cause: hubv1.End_OPERATOR, deed: deleting("pod")},
	"too-long": {cause: hubv1.End_TIMED_OUT, template: with(func(t *agonesv1.GameServerTemplateSpec) {
		t.Annotations = map[string]string{"regatta.dev/max-match-duration": "2s"}
	})},
}

func evict(s studio, server *hubv1.AllocateResponse) {
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: server.GetGameServerName()}}
	s.must(sandbox.Cluster("eu").Clientset.CoreV1().Pods(s.ns).EvictV1(s.t.Context(), eviction))
}

func loseNode(s studio, server *hubv1.AllocateResponse) {
	sandbox.Cluster("eu").RemoveNode(s.t, server.GetNodeName())
	s.kubectl("eu", "wait", "gameserver", server.GetGameServerName(), "--timeout="+rig.Timeout.String(),
		`--for=jsonpath={.metadata.annotations.regatta\.dev/reason}`)
	// Kubernetes does this too, but only after 40 seconds.
	s.kubectl("eu", "delete", "pod", server.GetGameServerName(), "--force", "--wait=false")
}

func TestEachEndHasItsCause(t *testing.T) {
	t.Parallel()
	ns := sandbox.Namespace(t)
	for name, e := range endings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := studio{t, ns}
			var options []option
			if e.template != nil {
				options = append(options, e.template(s))
			}
			s.fleet("eu", name, 1, options...)
			server := s.allocate(name, e.flags...)
			if e.deed != nil {
				e.deed(s, server)
			}

			if end := s.ended(server.GetMatchId()).GetEnd(); end.GetCause() != e.cause || end.GetMessage() == "" {
				t.Fatalf("want %s, and the end is {%v}", e.cause, end)
			}
			m := s.ended(server.GetMatchId(), logged(e.log))
			if e.exitCode != 0 && m.GetEnd().GetExitCode() != e.exitCode || m.GetEndedAt().AsTime().Before(m.GetStartedAt().AsTime()) {
				t.Errorf("the match is {%v}", m)
			}
			says(t, sandbox.CLI(t, "match", "describe", m.GetId()), `Cause: +`+e.cause.String(), m.GetGameServerName(), e.log)
			s.awaitInMetrics(fmt.Sprintf("cause=%q", e.cause), `clustername="eu"`, fmt.Sprintf("%q", name))
		})
	}
}

// awaitInMetrics wants the hub to count one ended match in the series that has all these labels.
func (s studio) awaitInMetrics(labels ...string) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		for line := range strings.Lines(sandbox.Metrics(s.t, hub)) {
			fits := strings.HasPrefix(line, "regatta_matches_ended_total{") && strings.HasSuffix(line, "} 1\n")
			for _, label := range labels {
				fits = fits && strings.Contains(line, label)
			}
			if fits {
				return nil
			}
		}
		return fmt.Errorf("the hub does not count one ended match with %v", labels)
	})
}

func TestAGameThatFailsBeforeReadyIsKeptWithItsLastLines(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	s.fleet("us", "broken", 1, running("echo 'no such map: harbour'; exit 7"))
	list := &hubv1.ListFailuresResponse{}
	rig.Eventually(t, func() error {
		if err := decode(list)(sandbox.TryCLI(t, "get", "failures", "-n", s.ns, "-o", "json")); err != nil || len(list.GetGroups()) > 0 {
			return err
		}
		return fmt.Errorf("%s has no failure", s.ns)
	})
	s.kubectl("us", "delete", "fleet", "broken", "--wait=false")

	failure := list.GetGroups()[0].GetLatest()
	if end := failure.GetEnd(); failure.GetStage() != hubv1.Failure_STARTING || failure.GetCluster() != "us" || failure.GetFleet() != "broken" ||
		end.GetCause() != hubv1.End_CRASHED || end.GetExitCode() != 7 || !strings.Contains(end.GetLogTail(), "no such map: harbour") {
		t.Errorf("the failure is {%v}", failure)
	}
	says(t, s.kubectl("us", "get", "events", "--field-selector=type=Warning"), `(?i)crashed.*\b7\b`)
	if matches, err := s.list("--ended"); err != nil || len(matches.GetMatches()) > 0 {
		t.Errorf("no match began, and the history has {%v}, %v", matches, err)
	}
}
