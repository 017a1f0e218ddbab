package placement

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/store"
)

// backUp returns what restores the GlobalFleet as it is now.
func (s *script) backUp() (restore func()) {
	fleet, saved := *s.stored.Fleets[arena], store.Encode(s.stored.Placements[arena])
	return func() {
		placement := &Placement{}
		if err := json.Unmarshal([]byte(saved), placement); err != nil {
			s.t.Fatalf("%v", err)
		}
		placement.MarkRestored()
		s.stored.Fleets[arena], s.stored.Placements[arena] = &fleet, placement
		for _, c := range s.clusters { // the courier does not wait for the placer
			s.deliver(c)
		}
	}
}

func TestARestoreDoesNotBringBackAFleetThatWasLetGo(t *testing.T) {
	for _, deletion := range []Action{Remove, Orphan} {
		t.Run(string(deletion), func(t *testing.T) {
			const spec = sixSpare + ", adoptExisting: true"
			s := converged(t, spec, "eu", "us")
			restore := s.backUp()
			s.change(func(f *Fleet) { f.Deletion = deletion })
			s.wait(time.Minute)

			restore()
			s.always = func() { s.expectImages("") }
			s.wait(10 * time.Minute)
			s.expectState("Diverged Diverged")

			s.always = nil
			s.apply("v1", spec)
			s.wait(time.Minute)
			s.expectReady("eu 3, us 3")
			s.expectState("Ready")
		})
	}
}

func TestAFleetThatARestoreBroughtBackCanBeDeletedAgain(t *testing.T) {
	s := converged(t, sixSpare, "eu", "us")
	restore := s.backUp()
	remove := func(f *Fleet) { f.Deletion, f.Reclaimed = Remove, Foreign(s.world(), arena) }
	s.change(remove)
	s.wait(time.Minute)
	restore()
	s.wait(time.Minute)
	s.change(remove)
	s.wait(time.Minute)
	if s.expectImages(""); s.stored.Fleets[arena] != nil {
		t.Errorf("it is still there: %v", s.describe())
	}
}

func TestARestoredFleetThatHasNotChangedJustGoesOn(t *testing.T) {
	s := converged(t, sixSpare, "eu", "us")
	s.backUp()()
	s.nothingIsIssued()
	s.wait(time.Minute)
	s.expectState("Ready")

	s.always = nil
	*s.cluster("eu") = *newModelCluster("eu") // once it has been compared, a cluster that is rebuilt is refilled
	s.wait(time.Minute)
	s.expectReady("eu 3, us 3")
}
