package sdk_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/sidecar"
	"github.com/regatta-dev/regatta/sidecar/sdk"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

const (
	audience  = "regatta.dev/agent"
	agentName = "regatta-agent.regatta-system.svc"
)

// vacant describes a server on a simulated node that leaves the sidecar's part to the test.
func vacant(t *testing.T) func(*agonesv1.GameServerSpec) {
	node := cluster().PrivateNode(t, rig.Node{Kind: rig.Simulated, Pods: 200})
	return func(spec *agonesv1.GameServerSpec) {
		spec.Health.Disabled = true
		spec.Template.Annotations = map[string]string{rig.Offline: "true", rig.ReadyAfter: "never"}
		spec.Template.Spec.Containers = []corev1.Container{{Name: "game", Image: "game"}}
		rig.PinTo(&spec.Template.Spec, node)
	}
}

// awaitPods waits until the namespace has that many Pods, each on a node.
func awaitPods(t *testing.T, namespace string, want int) []corev1.Pod {
	t.Helper()
	var pods corev1.PodList
	rig.Eventually(t, func() error {
		err := cluster().List(t.Context(), &pods, client.InNamespace(namespace), client.MatchingFields{"status.phase": "Running"})
		if err == nil && len(pods.Items) != want {
			return fmt.Errorf("%d Pods run, want %d", len(pods.Items), want)
		}
		return err
	})
	return pods.Items
}

// tokenOf returns a token of the namespace's default account, bound to the Pod if that has a UID.
func tokenOf(t *testing.T, pod *corev1.Pod, audiences ...string) string {
	t.Helper()
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: audiences}}
	if pod.UID != "" {
		request.Spec.BoundObjectRef = &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}
	}
	request, err := cluster().Clientset.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(t.Context(), "default", request, metav1.CreateOptions{})
	must(t, err)
	return request.Status.Token
}

func agentCA(pod *corev1.Pod) []byte { return []byte(pod.Annotations["regatta.dev/agent-ca"]) }

// runSidecar runs the Pod's sidecar in this process, and returns a function that connects to it.
func runSidecar(t *testing.T, pod *corev1.Pod) func() *sdk.Client {
	t.Helper()
	identity := t.TempDir()
	must(t,
		os.WriteFile(filepath.Join(identity, "token"), []byte(tokenOf(t, pod, audience)), 0o600),
		os.WriteFile(filepath.Join(identity, "ca.crt"), agentCA(pod), 0o600),
	)
	config := sidecar.Config{Address: "127.0.0.1", Pod: sidecar.PodConfig{
		Namespace: pod.Namespace, Name: pod.Name, IdentityDir: identity, HealthAddress: "127.0.0.1",
		AgentAddresses: []string{sandbox.Address(t, "agent-eu", "sidecar")}, AgentServerName: agentName,
	}}
	log, ended := &lockedLog{}, make(chan error, 1)
	ctx, stop := context.WithCancel(t.Context())
	go func() { ended <- sidecar.Run(ctx, config, slog.New(slog.NewJSONHandler(log, nil))) }()
	t.Cleanup(func() {
		stop()
		must(t, <-ended)
	})
	return func() *sdk.Client { return connect(t, awaitMatches(t, log.String, grpcAddressInLog, 1)[0]) }
}

type lockedLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *lockedLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
