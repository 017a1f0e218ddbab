package faults_test

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/history"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

const diverged = "Diverged"

// outages scripts what guarantees 5 to 7 are about, under the same load. First etcd goes,
// and then every hub. They return to an empty etcd, into which an old backup is then restored.
func (r *run) outages() {
	r.edits.mu.Lock()
	defer r.edits.mu.Unlock()
	backup := filepath.Join(r.t.TempDir(), "hub.backup")
	r.patiently(r.edits.apply)
	r.insistOn("backup", backup)
	r.edits.settle()

	startEtcd := r.inflict(history.Wipe, history.Etcd)
	r.withoutEtcd()

	var startHubs []func()
	for _, hub := range r.hubNames {
		startHubs = append(startHubs, r.inflict(history.Kill, hub))
	}
	r.endure(r.episode(history.WithoutHubs), nil)

	forgotten := r.episode(history.Forgotten)
	startEtcd()
	var starting sync.WaitGroup
	for _, start := range startHubs {
		starting.Go(start)
	}
	starting.Wait()
	r.endure(forgotten, func(hub string) bool { return r.arenaAt(hub).GetState() == diverged })

	restored := r.episode(history.Forgotten)
	r.insistOn("restore", backup)
	r.endure(restored, func(hub string) bool {
		fleet := r.arenaAt(hub)
		return fleet.GetState() == diverged && fleet.GetSpec() != nil && fleet.GetObservedGeneration() == fleet.GetGeneration()
	})
	r.edits.apply()
}

func (r *run) withoutEtcd() {
	episode := r.episode(history.WithoutEtcd)
	r.edits.buffer++
	r.edits.apply()
	r.endure(episode, func(hub string) bool {
		return strings.Contains(r.box.Metrics(r.t, hub), "\nregatta_request_ids_durable 0\n")
	})
}

func (r *run) insistOn(command ...string) {
	rig.Eventually(r.t, func() error { _, err := r.box.TryCLI(r.t, command...); return err })
}

func (r *run) episode(kind history.EpisodeKind) history.Episode {
	return history.Episode{Kind: kind, Span: history.Span{From: r.now()}}
}

// endure lets an outage last until all that is promised for it has been seen, or patience ends.
func (r *run) endure(episode history.Episode, admits func(hub string) bool) {
	r.patiently(func() bool {
		for _, hub := range r.hubNames {
			if admits != nil && !slices.Contains(episode.Admitted, hub) && admits(hub) {
				episode.Admitted = append(episode.Admitted, hub)
			}
		}
		episode.To = r.now()
		return !anyPending(history.CheckEpisode(r.snapshot(), episode))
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
