package replicas_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/regatta-dev/regatta/test/internal/rig"
)

// The level takes nine tenths of the seats and lends none, which leaves those of a small API server.
const crowdedCluster = `
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: ballast}
spec: {type: Limited, limited: {nominalConcurrencyShares: 2700, lendablePercent: 0, limitResponse: {type: Reject}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: matchmaker}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: matchmaker}
rules:
  - {apiGroups: [allocation.agones.dev], resources: [gameserverallocations], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: matchmaker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: matchmaker}
subjects: [{kind: ServiceAccount, name: matchmaker}]
---
apiVersion: agones.dev/v1
kind: Fleet
metadata: {name: sold-out}
spec:
  replicas: 0
  template: {spec: {template: {metadata: {annotations: {` + rig.ReadyAfter + `: never}}, spec: {containers: [{name: game, image: game}]}}}}`

const soldOutAutoscaler = `
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata: {name: sold-out}
spec: {fleetName: sold-out, policy: {type: Buffer, buffer: {bufferSize: 0, minReplicas: 0, maxReplicas: 3}}}`

func TestAllocationsThatWaitStarveNobodyAtASmallAPIServer(t *testing.T) {
	const waiters = 400
	cluster, ns := sandbox.Cluster("eu"), readyFleet(t, 1)
	cluster.Apply(t, ns, crowdedCluster)
	t.Cleanup(func() { cluster.Kubectl(t, "delete", "prioritylevelconfiguration", "ballast") })
	config := rest.AnonymousClientConfig(cluster.Config)
	config.BearerToken = strings.TrimSpace(cluster.Kubectl(t, "create", "token", "matchmaker", "-n", ns))
	matchmaker := kubernetes.NewForConfigOrDie(config)
	allocate := func(ctx context.Context, fleet string) (string, error) {
		body := `{"metadata": {"annotations": {"regatta.dev/wait": "50s"}}, "spec": {"selectors": [{"matchLabels": {"agones.dev/fleet": "` + fleet + `"}}]}}`
		reply, err := matchmaker.RESTClient().Post().AbsPath("/apis/allocation.agones.dev/v1/namespaces", ns, "gameserverallocations").
			SetHeader("Content-Type", "application/json").Body([]byte(body)).MaxRetries(0).DoRaw(ctx)
		return string(reply), err
	}
	rig.Eventually(t, func() error { // its role has taken effect
		_, err := matchmaker.CoreV1().Pods(ns).List(t.Context(), metav1.ListOptions{})
		return err
	})

	waiting, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	for range waiters {
		callers.Go(func() {
			for waiting.Err() == nil {
				if reply, err := allocate(waiting, "sold-out"); err != nil && waiting.Err() == nil {
					t.Errorf("a waiter got %v: %s", err, reply)
					return
				}
			}
		})
	}
	rig.Eventually(t, func() error {
		all := fmt.Sprintf("apiserver_flowcontrol_current_executing_requests{flow_schema=\"regatta-allocations\",priority_level=\"exempt\"} %d\n", waiters)
		if !strings.Contains(cluster.Kubectl(t, "get", "--raw=/metrics"), all) {
			return fmt.Errorf("the API server does not report %s", all)
		}
		return nil
	})

	if reply, err := allocate(t.Context(), "arena"); err != nil || !strings.Contains(reply, `"state":"Allocated"`) {
		t.Errorf("the same account's request for another fleet got %v: %s", err, reply)
	}
	// The account's other calls share their level with every controller outside kube-system.
	cluster.Apply(t, ns, soldOutAutoscaler)
	rig.Eventually(t, func() error {
		pods, err := matchmaker.CoreV1().Pods(ns).List(t.Context(), metav1.ListOptions{})
		if err != nil {
			t.Fatalf("another call of a service account got %v", err)
		}
		if len(pods.Items) != 4 {
			return fmt.Errorf("there are %d Pods, want the match and three for those who wait", len(pods.Items))
		}
		return nil
	})
	for _, schema := range []string{"regatta-agent", "regatta-agent-lease"} {
		if !strings.Contains(cluster.Kubectl(t, "get", "--raw=/metrics"), `apiserver_flowcontrol_dispatched_requests_total{flow_schema="`+schema+`"`) {
			t.Errorf("none of the agent's calls matched the FlowSchema %s", schema)
		}
	}
}
