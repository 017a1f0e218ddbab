//go:build kubelet && linux

package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// cluster is an administrator's client, and what one stage hands to the next.
type cluster struct {
	client.Client
	owner   *testing.T // lasts as long as the cluster
	version string     // the images' tag

	firstMatch *agonesv1.GameServer
	hub        hubv1.AllocatorClient
	// The two ends of the allocator service.
	allocator, matchmaker identity
}

func connect(t *testing.T) *cluster {
	log.SetLogger(logr.Discard())
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	must(t, err)
	config.QPS = -1
	scheme := runtime.NewScheme()
	must(t, errors.Join(clientgoscheme.AddToScheme(scheme), agonesv1.AddToScheme(scheme), allocationv1.AddToScheme(scheme)))
	c := &cluster{owner: t}
	c.Client, err = client.New(config, client.Options{Scheme: scheme})
	must(t, err)
	var chart struct{ AppVersion string }
	must(t, yaml.Unmarshal([]byte(run(t, "helm", "show", "chart", agentChart)), &chart))
	c.version = chart.AppVersion
	return c
}

// addNamespace returns once Pods can be made there, under the given security profile.
func (c *cluster) addNamespace(t *testing.T, name, profile string) {
	t.Helper()
	must(t, c.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
		"pod-security.kubernetes.io/enforce": profile, "pod-security.kubernetes.io/warn": profile,
	}}}))
	rig.Eventually(t, func() error {
		return c.Get(t.Context(), client.ObjectKey{Namespace: name, Name: "default"}, &corev1.ServiceAccount{})
	})
}

// game describes a server of the example game, in the default namespace.
func (c *cluster) game(name string) *agonesv1.GameServer {
	gs := &agonesv1.GameServer{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, Labels: map[string]string{"name": name}}}
	gs.Spec.Ports = []agonesv1.GameServerPort{{Name: "default", ContainerPort: 7654}}
	gs.Spec.Template.Spec.Containers = []corev1.Container{{Name: "game", Image: "regatta-example-game:" + c.version}}
	return gs
}

func (c *cluster) launch(t *testing.T, gs *agonesv1.GameServer) *agonesv1.GameServer {
	t.Helper()
	must(t, c.Create(t.Context(), gs))
	return c.await(t, gs, "Ready", "")
}

func (c *cluster) startMatch(t *testing.T, gs *agonesv1.GameServer) *agonesv1.GameServer {
	t.Helper()
	c.launch(t, gs)
	// The kubelet's report lags the game, and no disruption budget covers a Pending Pod.
	rig.Eventually(t, func() error {
		pod := podOf(gs)
		if err := c.Get(t.Context(), client.ObjectKeyFromObject(pod), pod); err != nil || pod.Status.Phase == corev1.PodRunning {
			return err
		}
		return fmt.Errorf("the Pod is %s", pod.Status.Phase)
	})
	must(t, c.allocate(t.Context(), gs, "Ready", leaderLag))
	return c.await(t, gs, "Allocated", "")
}

// leaderLag is how long a request waits for a server that the test has seen Ready.
// The follower may have stored that, and the leader hears of it only through its watch.
const leaderLag = 50 * time.Second

// allocate asks the Kubernetes API for this very server, in the given state.
func (c *cluster) allocate(ctx context.Context, gs *agonesv1.GameServer, state string, wait time.Duration) error {
	request := &allocationv1.GameServerAllocation{ObjectMeta: metav1.ObjectMeta{Namespace: gs.Namespace}}
	if wait > 0 {
		request.Annotations = map[string]string{allocationv1.AnnotationWait: wait.String()}
	}
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, "selectors: [{matchLabels: {name: %s}, gameServerState: %s}]", gs.Name, state), &request.Spec); err != nil {
		return err
	}
	if err := c.Create(ctx, request); err != nil || request.Status.GameServerName == gs.Name {
		return err
	}
	return fmt.Errorf("the allocation of %s is %s", gs.Name, request.Status.State)
}

// await returns the server once it is in the state, for a reason that starts with cause.
func (c *cluster) await(t *testing.T, gs *agonesv1.GameServer, state, cause string) *agonesv1.GameServer {
	t.Helper()
	var latest *agonesv1.GameServer
	rig.Eventually(t, func() error {
		latest = new(agonesv1.GameServer)
		if err := c.Get(t.Context(), client.ObjectKeyFromObject(gs), latest); err != nil {
			return err
		}
		if reason := latest.Annotations[agonesv1.AnnotationReason]; string(latest.Status.State) != state || !strings.HasPrefix(reason, cause) {
			return fmt.Errorf("%s is %s (%s), not %s (%s)", gs.Name, latest.Status.State, reason, state, cause)
		}
		return nil
	})
	return latest
}

func (c *cluster) awaitGone(t *testing.T, object client.Object) {
	t.Helper()
	rig.Eventually(t, func() error {
		if err := c.Get(t.Context(), client.ObjectKeyFromObject(object), object); err != nil {
			return client.IgnoreNotFound(err)
		}
		return fmt.Errorf("%T %s is still there", object, object.GetName())
	})
}

func podOf(gs *agonesv1.GameServer) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: gs.Namespace, Name: gs.Name}}
}

func hostPort(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

func addressOf(gs *agonesv1.GameServer) string {
	return hostPort(gs.Status.Address, gs.Status.Ports[0].Port)
}

// say sends a game a datagram, and expects it acknowledged.
func say(t *testing.T, address, text string) {
	t.Helper()
	if answer := rig.Exchange(t, address, text); answer != "ACK: "+text {
		t.Fatalf("%s answered %q with %q", address, text, answer)
	}
}
