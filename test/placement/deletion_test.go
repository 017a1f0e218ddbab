package placement_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

const (
	oneMatch      = "eu: v1 Allocated 1, v1 Ready 2"
	allowDeletion = "regatta.dev/allow-deletion=true"
)

// playingInEU returns a game that has one match.
func playingInEU(t *testing.T) game {
	t.Helper()
	g := newGame(t)
	g.apply("v1", onlyInEU)
	rig.Eventually(t, g.reads("Ready"))
	g.startMatch("eu")
	return g
}

func TestAPlacedFleetWithMatchesIsDeletedOnlyOnPurpose(t *testing.T) {
	t.Parallel()
	g, eu := playingInEU(t), sandbox.Cluster("eu")
	// The first of these comes before any status has the match.
	fleet := &agonesv1.Fleet{}
	fleet.Namespace, fleet.Name = g.ns, "arena"
	if err := eu.Delete(t.Context(), fleet); !apierrors.IsForbidden(err) {
		t.Fatalf("deleting it just after the match began: got %v, want Forbidden", err)
	}
	manifest := eu.Kubectl(t, "get", "fleet", "arena", "-n", g.ns, "-o", "yaml")
	for command, kind := range map[string]string{
		"delete fleet arena":                                              "fleet",
		"delete fleets --all":                                             "fleet",
		"delete fleet arena --cascade=foreground":                         "fleet",
		"replace --force --filename=-":                                    "fleet",
		"delete gameserversets --all":                                     "gameserverset",
		"delete --raw=/apis/agones.dev/v1/namespaces/" + g.ns + "/fleets": "fleet",
	} {
		_, err := eu.TryKubectl(t, manifest, append(strings.Fields(command), "-n", g.ns)...)
		if err == nil || !strings.Contains(err.Error(), "kubectl label "+kind+" arena") || !strings.Contains(err.Error(), allowDeletion) {
			t.Errorf("kubectl %s: got %v, want a refusal that says how to do it on purpose", command, err)
		}
	}
	rig.Eventually(t, g.has(oneMatch))

	eu.Kubectl(t, "label", "fleet", "arena", "-n", g.ns, allowDeletion)
	eu.Kubectl(t, "delete", "fleet", "arena", "-n", g.ns, "--cascade=foreground")
	rig.Eventually(t, g.has("eu: v1 Ready 2"))
	rig.Eventually(t, g.reads("Ready", "the Fleet was deleted"))
	eu.Kubectl(t, "delete", "fleet", "arena", "-n", g.ns) // it has no match now
}

func TestAPlacedFleetGoesWithItsNamespace(t *testing.T) {
	t.Parallel()
	g, eu := playingInEU(t), sandbox.Cluster("eu")
	eu.Kubectl(t, "delete", "namespace", g.ns, "--wait=false")
	rig.Eventually(t, func() error {
		if err := eu.Get(t.Context(), client.ObjectKey{Name: g.ns}, &corev1.Namespace{}); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("the namespace is still there"), err)
		}
		return nil
	})
}

func TestAPlacedFleetGoesWithItsOwner(t *testing.T) {
	t.Parallel()
	g, eu := playingInEU(t), sandbox.Cluster("eu")
	uid := eu.Kubectl(t, "create", "configmap", "owner", "-n", g.ns, "-o", "jsonpath={.metadata.uid}")
	eu.Kubectl(t, "patch", "fleet", "arena", "-n", g.ns, "--type=merge", "-p",
		"---\n{metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: '"+uid+"'}]}}")
	eu.Kubectl(t, "delete", "configmap", "owner", "-n", g.ns)
	rig.Eventually(t, g.reads("Ready", "the Fleet was deleted"))
	rig.Eventually(t, g.has("eu: v1 Ready 2"))
}

func TestAnOrphanedFleetIsDeletedLikeAnyOther(t *testing.T) {
	t.Parallel()
	g := playingInEU(t)
	g.run(g.policy("v1", onlyInEU), "delete", "--orphan")
	rig.Eventually(t, g.isGone)
	sandbox.Cluster("eu").Kubectl(t, "delete", "gameserversets,fleets", "--all", "-n", g.ns)
	rig.Eventually(t, g.has(""))
}

func TestWithoutItsAgentAPlacedFleetIsStillDeletedOnlyOnPurpose(t *testing.T) {
	g, eu := playingInEU(t), sandbox.Cluster("eu")
	eu.Kubectl(t, "wait", "fleet/arena", "-n", g.ns, "--for=jsonpath={.status.allocatedReplicas}=1", "--timeout="+rig.Timeout.String())
	sandbox.Stop(t, "agent-eu")
	defer sandbox.Start(t, "agent-eu")
	if _, err := eu.TryKubectl(t, "", "delete", "fleet", "arena", "-n", g.ns); err == nil || !strings.Contains(err.Error(), "placed-fleet-has-matches") {
		t.Fatalf("got %v, want a refusal", err)
	}
	eu.Kubectl(t, "label", "fleet", "arena", "-n", g.ns, allowDeletion)
	eu.Kubectl(t, "delete", "fleet", "arena", "-n", g.ns)
}

func TestAPolicyAppliedDuringItsDeletionStartsOnlyItsOwnBuild(t *testing.T) {
	t.Parallel()
	g := newGame(t)
	const waves = threeSpare + ", rollout: {waves: [{clusterSelector: {matchLabels: {region: us}}, soak: 1h}]}"
	g.apply("v1", waves)
	rig.Eventually(t, g.reads("Ready"))
	g.startMatch("eu")
	g.run(g.policy("v1", waves), "delete")
	rig.Eventually(t, g.has("eu: v1 Allocated 1"))

	g.apply("v2", waves)
	rig.Eventually(t, g.has("ap: v2 Ready 1; eu: v1 Allocated 1, v2 Ready 1; us: v2 Ready 1"))
	rig.Eventually(t, g.isUntroubled)
	rig.Consistently(t, time.Second, g.isUntroubled)
}

// isUntroubled checks that the GlobalFleet is Ready, with no condition.
func (g game) isUntroubled() error {
	status, err := g.status()
	if err == nil && (status.GetState() != "Ready" || len(status.GetConditions()) > 0) {
		return fmt.Errorf("it is %s with the conditions %v: %v", status.GetState(), status.GetConditions(), status.GetRollout())
	}
	return err
}
