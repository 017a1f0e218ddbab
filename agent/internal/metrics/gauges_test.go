package metrics

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/workqueue"

	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	"github.com/regatta-dev/regatta/agent/internal/census"
)

func TestAnEndpointNamesNoObject(t *testing.T) {
	for path, want := range map[string]string{
		"/apis/agones.dev/v1/namespaces/games/gameservers/arena-x7": "/apis/agones.dev/v1/namespaces/{namespace}/gameservers/{name}",
		"/apis/agones.dev/v1/namespaces/api/fleets/arena/status":    "/apis/agones.dev/v1/namespaces/{namespace}/fleets/{name}/status",
		"/apis/agones.dev/v1/gameservers":                           "/apis/agones.dev/v1/gameservers",
		"/api/v1/namespaces/apis/pods":                              "/api/v1/namespaces/{namespace}/pods",
		"/api/v1/namespaces/games":                                  "/api/v1/namespaces/{name}",
		"/behind/a/proxy/api/v1/nodes/n1":                           "/api/v1/nodes/{name}",
		"/apis/agones.dev":                                          "/apis/agones.dev",
		"/version":                                                  "/version",
	} {
		if got := endpointOf(path); got != want {
			t.Errorf("%s is counted as %s, want %s", path, got, want)
		}
	}
}

func TestNodesThatAreKeptForTheControlPlaneAreLeftOut(t *testing.T) {
	node := func(name, taint string) corev1.Node {
		return corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: taint}}}}
	}
	nodes := []corev1.Node{node("busy", "games"), node("idle", "games"), node("spare", "games"), node("system", "agones.dev/agones-system")}
	servers := map[string]census.OnNode{"busy": {Servers: 3}, "gone": {Servers: 1}}
	wantLines(t, page(gaugesOf(objects{loads: loadsOf(nodes, servers)}.setGauges)),
		`agones_nodes_count{empty="true"} 2`, `agones_nodes_count{empty="false"} 1`)
}

func TestTheBufferOfAScheduleIsExportedWhileItIsInForce(t *testing.T) {
	var a autoscalingv1.FleetAutoscaler
	a.Namespace, a.Name, a.Spec.FleetName, a.Spec.Policy.Type = "games", "scaler", "arena", autoscalingv1.PolicySchedule
	a.Status.Buffer = &autoscalingv1.BufferPolicy{BufferSize: intstr.FromString("20%"), MinReplicas: 1, MaxReplicas: 9}
	wantLines(t, page(gaugesOf(objects{autoscalers: []autoscalingv1.FleetAutoscaler{a}}.setGauges)),
		`agones_fleet_autoscalers_buffer_size{fleet_name="arena",name="scaler",namespace="games",type="percentage"} 20`,
		`agones_fleet_autoscalers_buffer_limits{fleet_name="arena",name="scaler",namespace="games",type="min"} 1`,
		`agones_fleet_autoscalers_buffer_limits{fleet_name="arena",name="scaler",namespace="games",type="max"} 9`)
}

func TestAQueueShowsItsWholeDepthAndFailsItsCheckWhenStuck(t *testing.T) {
	r := newRegistry()
	queues := newQueues(r)
	queue := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[int]{Name: "fleet", MetricsProvider: queues})
	defer queue.ShutDown()
	for item := range 4 {
		queue.Add(item)
	}
	item, _ := queue.Get()
	queue.Done(item)
	queues.NewLongestRunningProcessorSecondsMetric("budget").Set(121)
	wantLines(t, page(r),
		`agones_k8s_client_workqueue_depth{queue_name="agones.dev.FleetController"} 3`,
		`agones_k8s_client_workqueue_items_total{queue_name="agones.dev.FleetController"} 4`,
		`agones_k8s_client_workqueue_work_duration_seconds_count{queue_name="agones.dev.FleetController"} 1`,
		`agones_healthcheck_status{check="fleet-workerqueue"} 0`,
		`agones_healthcheck_status{check="budget-workerqueue"} 1`)
}
