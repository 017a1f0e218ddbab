package matches_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// writeCounter leaves out what is written all the time, such as leases.
var writeCounter = regexp.MustCompile(
	`(?m)^apiserver_request_total\{.*resource="(gameserver.*|fleets|pods|configmaps|events)".*verb="(POST|PUT|PATCH|APPLY|DELETE)".*$`)

func (s studio) writes(cluster string) []string {
	s.t.Helper()
	counters := writeCounter.FindAllString(s.kubectl(cluster, "get", "--raw=/metrics"), -1)
	if len(counters) == 0 {
		s.t.Fatal("the API server counts no writes")
	}
	return counters
}

func TestALookupWritesNothingAndWorksInACordonedCluster(t *testing.T) {
	s := newStudio(t)
	s.fleet("eu", "arena", 1, seating("ada"))
	id := s.allocate("arena", "--request-id", "quiet").GetMatchId()
	sandbox.CLI(t, "cluster", "cordon", "eu")
	t.Cleanup(func() { sandbox.CLI(t, "cluster", "uncordon", "eu") })

	// The allocation's own writes may spoil a round. A lookup that wrote would spoil them all.
	rig.Eventually(t, func() error {
		before := s.writes("eu")
		for _, search := range [][]string{{id}, {"--request-id", "quiet"}, {"--player", "ada"}, {"--cluster", "eu"}} {
			s.find(search, isRunning)
		}
		says(t, sandbox.CLI(t, "match", "describe", id), `State: +RUNNING`)
		if written := slices.DeleteFunc(s.writes("eu"), func(counter string) bool { return slices.Contains(before, counter) }); len(written) > 0 {
			return fmt.Errorf("these have grown:\n%s", strings.Join(written, "\n"))
		}
		return nil
	})
}

func TestASilentClusterIsNamed(t *testing.T) {
	s := newStudio(t)
	s.fleet("eu", "near", 1)
	s.fleet("us", "far", 1)
	near, far := s.allocate("near").GetMatchId(), s.allocate("far").GetMatchId()
	s.find([]string{far})
	sandbox.Cut(t, "agent-us")
	t.Cleanup(func() { sandbox.Heal(t, "agent-us"); s.awaitEveryCluster() })

	rig.Eventually(t, func() error {
		list, err := s.list()
		if err == nil && (!slices.Equal(list.GetMissing().GetSilentClusters(), []string{"us"}) ||
			!slices.ContainsFunc(list.GetMatches(), func(m *hubv1.Match) bool { return m.GetId() == near })) {
			err = fmt.Errorf("with us cut off, the list is {%v}", list)
		}
		return err
	})
	output, err := sandbox.Command(t, "get", "matches", "-n", s.ns).CombinedOutput()
	s.must(err)
	says(t, string(output), near, `Warning: no answer came from us`)
	if output, err := sandbox.TryCLI(t, "match", "describe", "m-0000000000000000"); err == nil {
		t.Errorf("an unknown match has the story:\n%s", output)
	} else {
		says(t, err.Error(), `\bus\b`)
	}
}

func (s studio) awaitEveryCluster() {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		list, err := s.list("--request-id", "any")
		if err == nil && list.GetMissing() != nil {
			err = fmt.Errorf("the hub is missing {%v}", list.GetMissing())
		}
		return err
	})
}

func TestEndsOutliveTheHubAndThenTheirAgent(t *testing.T) {
	s := newStudio(t)
	s.fleet("eu", "arena", 4)
	stored := s.allocate("arena")
	s.tell(stored, "CRASH 2")
	before := s.ended(stored.GetMatchId(), logged("Listening"))
	crashes, exits, goesOn := s.allocate("arena"), s.allocate("arena"), s.allocate("arena")

	sandbox.Kill(t, hub)
	t.Cleanup(func() { sandbox.Start(t, hub); sandbox.Start(t, "agent-eu"); s.awaitEveryCluster() })
	s.tell(crashes, "CRASH 3")
	s.tell(exits, "EXIT")
	// Once the servers are gone, nothing but what the agent has saved tells of their matches.
	s.kubectl("eu", "wait", "gameserver", crashes.GetGameServerName(), exits.GetGameServerName(), "--for=delete", "--timeout="+rig.Timeout.String())
	sandbox.Kill(t, "agent-eu")
	says(t, s.savedBacklog("eu"), `^configmap/`)
	sandbox.Start(t, hub)
	if after := s.ended(stored.GetMatchId()); !proto.Equal(before, after) {
		t.Errorf("the hub's restart has made {%v} of {%v}", after, before)
	}

	sandbox.Start(t, "agent-eu")
	if end := s.ended(crashes.GetMatchId()).GetEnd(); end.GetCause() != hubv1.End_CRASHED || end.GetExitCode() != 3 || end.GetLogTail() == "" {
		t.Errorf("the crash arrived as {%v}", end)
	}
	if end := s.ended(exits.GetMatchId()).GetEnd(); end.GetCause() != hubv1.End_FINISHED {
		t.Errorf("the finish arrived as {%v}", end)
	}
	s.find(nil, func(m *hubv1.Match) bool { return m.GetId() == goesOn.GetMatchId() })
	if list, err := s.list("--ended"); err != nil || len(list.GetMatches()) != 3 {
		t.Errorf("want three ended matches, and got {%v}, %v", list, err)
	}
	s.awaitInMetrics(`cause="CRASHED"`, fmt.Sprintf("%q", s.ns))
	rig.Eventually(t, func() error {
		if saved := s.savedBacklog("eu"); saved != "" {
			return fmt.Errorf("all is delivered, and the cluster still has %s", saved)
		}
		return nil
	})
}

func (s studio) savedBacklog(cluster string) string {
	s.t.Helper()
	return sandbox.Cluster(cluster).Kubectl(s.t, "get", "configmaps", "--all-namespaces", "--selector=regatta.dev/match-backlog", "--output=name")
}
