package placement_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/regatta-dev/regatta/test/internal/rig"
)

func TestARemovedClusterThatJoinsAgainIsPlacedLikeANewOne(t *testing.T) {
	const spec = "capacity: {buffer: 2, maxReplicas: 30}, placement: {regions: {eu: 1, us: 1}}"
	kept, unrecorded, deleted := newGame(t), newGame(t), newGame(t)
	games := []game{kept, unrecorded, deleted}
	for _, g := range games {
		g.apply("v1", spec)
	}
	for _, g := range games {
		rig.Eventually(t, g.isUntroubled)
	}
	kept.startMatch("eu")
	sandbox.CLI(t, "cluster", "drain", "eu")
	rig.Eventually(t, kept.has("eu: v1 Allocated 1; us: v1 Ready 2"))
	sandbox.CLI(t, "cluster", "remove", "eu")

	kept.apply("v2", spec)
	deleted.run(deleted.policy("v1", spec), "delete")
	rig.Eventually(t, deleted.isGone)
	sandbox.Stop(t, "agent-eu")
	sandbox.Cluster("eu").Kubectl(t, "delete", "configmap", "placement."+unrecorded.ns+".arena", "-n", "regatta-system")
	token := sandbox.CLI(t, "token", "create", "--join", "eu")
	if err := os.WriteFile(filepath.Join(sandbox.Dir, "data", "clusters", "eu", "join.token"), []byte(token), 0o600); err != nil {
		t.Fatal(err)
	}
	sandbox.Start(t, "agent-eu")

	rig.Eventually(t, kept.has("eu: v1 Allocated 1, v2 Ready 1; us: v2 Ready 1"))
	rig.Eventually(t, unrecorded.has("eu: v1 Ready 1; us: v1 Ready 1"))
	rig.Eventually(t, func() error {
		if sandbox.Cluster("eu").Kubectl(t, "get", "fleets", "-n", deleted.ns, "-o", "name") != "" {
			return errors.New("the deleted GlobalFleet still has a Fleet in eu")
		}
		return errors.Join(deleted.isGone(), kept.isUntroubled(), unrecorded.isUntroubled())
	})
}
