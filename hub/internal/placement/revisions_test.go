package placement

import (
	"testing"
	"time"
)

func TestAForgetfulHubChangesNothingUntilThePolicyIsAppliedAgain(t *testing.T) {
	larger := "capacity: {buffer: 9, maxReplicas: 60}" + inWaves[len(sixSpare):]
	for name, forget := range map[string]func(s *script, backup *Policies){
		"restored from a backup": func(s *script, backup *Policies) { s.stored = backup },
		"on an empty etcd":       func(s *script, _ *Policies) { clear(s.stored.Fleets); clear(s.stored.Placements) },
	} {
		t.Run(name, func(t *testing.T) {
			s := converged(t, inWaves, "ap", "eu", "us")
			backup := s.stored.Clone()
			s.apply("v2", larger)
			s.wait(10 * time.Minute)

			forget(s, backup)
			s.always = func() {
				s.expectImages("ap v2, eu v2, us v2")
				s.expectReady("ap 3, eu 3, us 3")
			}
			s.wait(10 * time.Minute)
			s.expectState("Diverged Diverged")

			s.apply("v2", larger)
			s.wait(10 * time.Minute)
			s.expectState("Ready")
		})
	}
}

func TestReclaimingAFleetAddsBeforeItRemoves(t *testing.T) {
	for regions, want := range map[string]string{"{eu: 1, us: 2}": "eu 2, us 4", "{us: 1}": "us 6"} {
		s := converged(t, sixSpare+", placement: {regions: {eu: 1}}", "eu", "us")
		clear(s.stored.Fleets)
		clear(s.stored.Placements)
		s.neverBelow(6)
		s.apply("v1", sixSpare+", placement: {regions: "+regions+"}")
		s.wait(time.Minute)
		s.expectReady(want)
		s.expectState("Ready")
	}
}

func TestADivergedClusterThatFallsSilentStillHoldsEverythingStill(t *testing.T) {
	s := converged(t, sixSpare+", placement: {regions: {ap: 1, eu: 1, us: 1}}", "ap", "eu", "us")
	backup := s.stored.Clone()
	s.apply("v1", sixSpare+", overrides: [{clusterSelector: {matchLabels: {region: eu}}, imageRegistry: registry.example}]")
	s.wait(time.Minute)

	s.stored = backup
	s.nothingIsIssued()
	s.wait(time.Second)
	s.cut("eu")
	s.wait(10 * time.Minute)
	s.expectState("Diverged Diverged")
}

func TestARebuiltClusterGetsItsFleetAgain(t *testing.T) {
	s := converged(t, sixSpare, "eu", "us")
	s.apply("v2", sixSpare)
	s.wait(time.Minute)
	*s.cluster("eu") = *newModelCluster("eu")
	s.wait(time.Minute)
	s.expectImages("eu v2, us v2")
	s.expectState("Ready")
}
