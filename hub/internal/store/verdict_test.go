package store

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"
)

func TestJudge(t *testing.T) {
	const s, never = time.Second, 1000 * time.Hour
	for name, tc := range map[string]struct {
		change func(*evidence)
		want   State
	}{
		"etcd that answers no replica is away":        {func(*evidence) {}, Away},
		"but not while it may be electing":            {func(e *evidence) { e.silence = 9 * s }, Up},
		"which one member never is":                   {func(e *evidence) { e.silence, e.oneMember = 2*s, true }, Away},
		"a full one is full while it answers":         {func(e *evidence) { e.silence, e.full = 0, true }, Full},
		"and away like any other":                     {func(e *evidence) { e.full = true }, Away},
		"silence that the hub causes does not count":  {func(e *evidence) { e.excused = true }, Up},
		"a peer that has etcd shows a cut":            {func(e *evidence) { e.peerSilence = s / 2 }, CutOff},
		"also while it waits for an election":         {func(e *evidence) { e.peerSilence = 9 * s }, CutOff},
		"but not once it has lost etcd too":           {func(e *evidence) { e.peerSilence = 10 * s }, Away},
		"a replica that hears nobody cannot tell":     {func(e *evidence) { e.quiet = 2 * s }, Unsure},
		"nor can one that has just resumed or healed": {func(e *evidence) { e.connected = 9 * s }, Unsure},
		"until it has had the usual time":             {func(e *evidence) { e.connected = 10 * s }, Away},
		"which includes the time to meet its peers":   {func(e *evidence) { e.connected, e.oneMember = 4*s, true }, Unsure},
		"a peer's word ends its uncertainty":          {func(e *evidence) { e.connected, e.peerSilence = 0, 0 }, CutOff},
		"a lone hub asks nobody":                      {func(e *evidence) { e.replicated, e.quiet, e.connected = false, never, 0 }, Away},
	} {
		t.Run(name, func(t *testing.T) {
			e := evidence{timeout: 2 * s, silence: time.Minute, replicated: true, peerSilence: never, connected: never}
			tc.change(&e)
			if got := judge(e); got != tc.want {
				t.Errorf("judge(%+v) = %d, want %d", e, got, tc.want)
			}
		})
	}
}

func TestAReplicaDoesNotTakeItsOwnTroubleForEtcds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Store{health: newHealth(Config{AwayAfter: 2 * time.Second, Replicated: true}, slog.New(slog.DiscardHandler))}
		withoutEtcd := func(d time.Duration, heard func()) {
			for range d / searchInterval {
				time.Sleep(searchInterval)
				s.health.waited(searchInterval, nil)
				heard()
			}
		}
		want := func(when string, state State, refusal error) {
			t.Helper()
			err := s.UnlessAway(t.Context(), func(context.Context) error { return nil })
			if got := s.Health().State; got != state || !errors.Is(err, refusal) {
				t.Errorf("%s: the state is %d and an operation gets %v, want %d and %v", when, got, err, state, refusal)
			}
		}
		withoutEtcd(time.Minute, func() {})
		want("cut from everybody", Unsure, errCutOff)
		withoutEtcd(9*time.Second, s.NoteContact)
		want("just after its agents are back", Unsure, errCutOff)
		withoutEtcd(2*time.Second, s.NoteContact)
		want("when etcd has had its time", Away, ErrAway)

		time.Sleep(time.Minute)
		want("on resuming from a pause", Unsure, errCutOff)
		s.NoteContact()
		want("on reading what came meanwhile", Unsure, errCutOff)
		s.NotePeerSilence(0)
		want("on hearing of etcd from a peer", CutOff, errCutOff)
		s.health.answered()
		want("when etcd answers", Up, nil)
	})
}
