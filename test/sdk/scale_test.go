package sdk_test

import (
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/sidecar/sdk"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

func newFleet(t *testing.T, c *rig.Cluster, namespace string, replicas int32, describe func(*agonesv1.GameServerSpec)) *agonesv1.Fleet {
	t.Helper()
	fleet := &agonesv1.Fleet{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "arena"}}
	fleet.Spec.Replicas = replicas
	describe(&fleet.Spec.Template.Spec)
	must(t, c.Create(t.Context(), fleet))
	return fleet
}

func scale(t *testing.T, c *rig.Cluster, fleet *agonesv1.Fleet, replicas int32) {
	t.Helper()
	must(t, c.Patch(t.Context(), fleet, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))))
}

// awaitReady waits for as long as the Fleet makes progress.
func awaitReady(t *testing.T, c *rig.Cluster, fleet *agonesv1.Fleet) {
	t.Helper()
	for ready := int32(-1); ready < fleet.Spec.Replicas; ready = fleet.Status.ReadyReplicas {
		rig.Eventually(t, func() error {
			err := c.Get(t.Context(), client.ObjectKeyFromObject(fleet), fleet)
			if err == nil && fleet.Status.ReadyReplicas <= ready {
				return fmt.Errorf("%d of %d are Ready", fleet.Status.ReadyReplicas, fleet.Spec.Replicas)
			}
			return err
		})
	}
}

func TestAClaimThatRacesAScaleDownHoldsOrFails(t *testing.T) {
	t.Parallel()
	const size = 100
	namespace := sandbox.Namespace(t)
	fleet := newFleet(t, cluster(), namespace, size, vacant(t))
	pods := awaitPods(t, namespace, size)
	var connects []func() *sdk.Client
	for i := range pods {
		connects = append(connects, runSidecar(t, &pods[i]))
	}
	var games []*sdk.Client
	for i, connect := range connects {
		games = append(games, connect())
		must(t, games[i].Ready(t.Context()))
	}
	awaitReady(t, cluster(), fleet)

	claims := []agonesv1.GameServerState{agonesv1.StateAllocated, agonesv1.StateReserved}
	errs := make([]error, size)
	claim := func(i int) {
		if claims[i%2] == agonesv1.StateAllocated {
			errs[i] = games[i].Allocate(t.Context())
		} else {
			errs[i] = games[i].Reserve(t.Context(), time.Hour)
		}
	}
	// The first game surely wins and the last surely loses. The rest call as soon as any is removed.
	claim(0)
	var racers sync.WaitGroup
	begun := make(chan struct{})
	begin := sync.OnceFunc(func() { close(begun) })
	for i := 1; i < size; i++ {
		racers.Go(func() {
			if i < size-1 {
				go func() {
					awaitRemoval(t, games[i])
					begin()
				}()
				<-begun
			} else {
				awaitRemoval(t, games[i])
			}
			claim(i)
		})
	}
	scale(t, cluster(), fleet, 0)
	racers.Wait()

	want := map[string]agonesv1.GameServerState{}
	for i, err := range errs {
		if err == nil {
			want[pods[i].Name] = claims[i%2]
		} else if status.Code(err) != codes.FailedPrecondition {
			t.Errorf("%s: %v, want success or FailedPrecondition", pods[i].Name, err)
		}
	}
	if t.Logf("%d of %d claims held", len(want), size); errs[0] != nil || errs[size-1] == nil {
		t.Errorf("the claim before the scale-down gave %v, and the one after it %v", errs[0], errs[size-1])
	}
	rig.Eventually(t, func() error { return checkSurvivors(t, namespace, want) })
	rig.Consistently(t, time.Second, func() error { return checkSurvivors(t, namespace, want) })
}

// awaitRemoval returns once the game sees that its server is going, or the test is over.
func awaitRemoval(t *testing.T, game *sdk.Client) {
	for gs, err := range game.Watch(t.Context()) {
		if err != nil || gs.GetStatus().GetState() == string(agonesv1.StateShutdown) || gs.GetObjectMeta().GetDeletionTimestamp() != 0 {
			return
		}
	}
}

func checkSurvivors(t *testing.T, namespace string, want map[string]agonesv1.GameServerState) error {
	var servers agonesv1.GameServerList
	must(t, cluster().List(t.Context(), &servers, client.InNamespace(namespace)))
	got := map[string]agonesv1.GameServerState{}
	for _, gs := range servers.Items {
		if !gs.Terminating() {
			got[gs.Name] = gs.Status.State
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("live servers (-claimed +found):\n%s", diff)
	}
	return nil
}

func TestWatchesDoNotGrowWithServers(t *testing.T) {
	t.Parallel()
	// A sandbox of its own keeps other tests' watches out of the count.
	c := rig.Start(t, rig.Options{AgentArgs: []string{"--event-rate=1"}}).Cluster("eu")
	c.AddNode(t, rig.Node{Pods: 500})
	fleet := newFleet(t, c, "default", 10, func(spec *agonesv1.GameServerSpec) {
		spec.Template.Spec.Containers = []corev1.Container{{Name: "game", Image: "game"}}
	})
	awaitReady(t, c, fleet)
	var few map[string]int
	rig.Eventually(t, func() error {
		few = watches(t, c)
		time.Sleep(time.Second)
		if diff := cmp.Diff(few, watches(t, c)); diff != "" || few["gameservers"] == 0 {
			return fmt.Errorf("the watches %v have not settled:\n%s", few, diff)
		}
		return nil
	})

	scale(t, c, fleet, 500)
	awaitReady(t, c, fleet)
	rig.Eventually(t, func() error { // A watch is missing for a moment whenever it is renewed.
		if diff := cmp.Diff(few, watches(t, c)); diff != "" {
			return fmt.Errorf("watches (-at 10 servers +at 500):\n%s", diff)
		}
		return nil
	})
	t.Logf("at 10 and at 500 servers: %v", few)
}

// watches counts the API server's open watches by resource.
func watches(t *testing.T, c *rig.Cluster) map[string]int {
	page, err := c.Clientset.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
	must(t, err)
	counts := map[string]int{}
	series := regexp.MustCompile(`(?m)^apiserver_longrunning_requests\{.*resource="([^"]+)",scope.*verb="WATCH".*\} ([1-9]\d*)$`)
	for _, match := range series.FindAllSubmatch(page, -1) {
		n, err := strconv.Atoi(string(match[2]))
		must(t, err)
		counts[string(match[1])] += n
	}
	return counts
}
