package faults_test

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/judge"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

const diverged = "Diverged"

// outages scripts what guarantees 5 to 7 are about, under the same load. First the database hangs for a
// while. Then etcd goes, and then every hub. They return to an empty etcd, into which an old backup is then restored.
func (r *run) outages() {
	r.edits.mu.Lock()
	defer r.edits.mu.Unlock()
	backup := filepath.Join(r.t.TempDir(), "hub.backup")
	r.patiently(r.edits.apply)
	r.insistOn("backup", backup)
	r.edits.settle()

	resume := r.inflict(judge.Pause, judge.Database)
	r.endure(r.episode(judge.WithoutHistory), nil)
	resume()

	startEtcd := r.inflict(judge.Wipe, judge.Etcd)
	r.withoutEtcd()

	var startHubs []func()
	for _, hub := range r.hubNames {
		startHubs = append(startHubs, r.inflict(judge.Kill, hub))
	}
	r.endure(r.episode(judge.WithoutHubs), nil)

	forgotten := r.episode(judge.Forgotten)
	startEtcd()
	var starting sync.WaitGroup
	for _, start := range startHubs {
		starting.Go(start)
	}
	starting.Wait()
	r.endure(forgotten, func(hub string) bool { return r.arenaAt(hub).GetState() == diverged })

	restored := r.episode(judge.Forgotten)
	r.insistOn("restore", backup)
	r.endure(restored, func(hub string) bool {
		fleet := r.arenaAt(hub)
		return fleet.GetState() == diverged && fleet.GetSpec() != nil && fleet.GetObservedGeneration() == fleet.GetGeneration()
	})
	r.edits.apply()
}

func (r *run) withoutEtcd() {
	episode := r.episode(judge.WithoutEtcd)
	r.edits.buffer++
	r.edits.apply()
	r.endure(episode, func(hub string) bool {
		return strings.Contains(r.box.Metrics(r.t, hub), "\nregatta_request_ids_durable 0\n")
	})
}

func (r *run) insistOn(command ...string) {
	rig.Eventually(r.t, func() error { _, err := r.box.TryCLI(r.t, command...); return err })
}

func (r *run) episode(kind judge.EpisodeKind) judge.Episode {
	return judge.Episode{Kind: kind, Span: judge.Span{From: r.now()}}
}

// endure lets an outage last until all that is promised for it has been seen, or patience ends.
func (r *run) endure(episode judge.Episode, admits func(hub string) bool) {
	r.patiently(func() bool {
		for _, hub := range r.hubNames {
			if admits != nil && !slices.Contains(episode.Admitted, hub) && admits(hub) {
				episode.Admitted = append(episode.Admitted, hub)
			}
		}
		episode.To = r.now()
		return !anyPending(judge.CheckEpisode(r.snapshot(), episode))
	})
	record(r.recorder, &r.past.Episodes, episode)
}

// arenaAt is nil if the hub does not list the GlobalFleet, or does not answer.
func (r *run) arenaAt(hub string) *hubv1.GlobalFleet {
	reply, err := ask(r, hubv1.NewPolicyServiceClient(r.hubs[hub]).ListGlobalFleets, &hubv1.ListGlobalFleetsRequest{Name: arena})
	if err != nil || len(reply.GetGlobalFleets()) == 0 {
		return nil
	}
	return reply.GetGlobalFleets()[0]
}
