//go:build kubelet && linux

package node

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/regatta-dev/regatta/test/internal/rig"
)

// assignedID starts a range such as OpenShift gives to a namespace.
const assignedID int64 = 1000650000

// idAssigner treats ids as OpenShift's restricted-v2 does: it fills them in, and refuses others.
type idAssigner struct{}

func (idAssigner) Default(_ context.Context, pod *corev1.Pod) error {
	security := pod.Spec.SecurityContext // the API server has made sure of one
	ids := []**int64{&security.RunAsUser, &security.FSGroup}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for _, container := range containers {
			if container.SecurityContext != nil {
				ids = append(ids, &container.SecurityContext.RunAsUser)
			}
		}
	}
	for _, id := range ids {
		if *id != nil && **id != assignedID {
			return fmt.Errorf("the id %d is not in the namespace's range", **id)
		}
		*id = new(assignedID)
	}
	return nil
}

// actAsOpenShift has ids assigned, from now on, in the namespaces that testdata/openshift.yaml names.
func (c *cluster) actAsOpenShift(t *testing.T) {
	server := httptest.NewTLSServer(admission.WithDefaulter[*corev1.Pod](c.Scheme(), idAssigner{}))
	c.owner.Cleanup(server.Close)
	objects, err := os.ReadFile("testdata/openshift.yaml")
	must(t, err)
	root := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	filled := strings.NewReplacer("$URL", server.URL, "$CA", base64.StdEncoding.EncodeToString(root)).Replace(string(objects))
	_, err = try(t, filled, "kubectl", "create", "--filename=-")
	must(t, err)

	c.addNamespace(t, "assigned", "privileged")
	until(t, "kubectl", "get", "securitycontextconstraints")
	rig.Eventually(t, func() error {
		pod := &corev1.Pod{Spec: c.game("probe").Spec.Template.Spec}
		pod.Namespace, pod.Name = "assigned", "probe"
		if err := c.Create(t.Context(), pod, client.DryRunAll); err != nil || pod.Spec.SecurityContext.RunAsUser != nil {
			return err
		}
		return errors.New("no id is assigned yet")
	})
}

// runUnderAssignedIDs restarts the hub on the volume that it wrote under another id.
func (c *cluster) runUnderAssignedIDs(t *testing.T) {
	const id = "before the ids were assigned"
	match, _ := c.fromArena(t, id)
	c.actAsOpenShift(t)
	run(t, "helm", "upgrade", "regatta-hub", hubChart, inHubNamespace, "--reset-then-reuse-values")
	run(t, "kubectl", inAgentNamespace, "rollout", "restart", "deployment/regatta-agent")
	run(t, "kubectl", inHubNamespace, "rollout", "status", "statefulset/regatta-hub", "--timeout="+rig.Timeout.String())
	c.awaitAgent(t, inAgentNamespace)
	c.awaitOnlyImage(t, "regatta-system", "regatta:next")

	c.joinThroughHub(t, c.startMatch(t, c.game("linked")))
	if again, _ := c.fromArena(t, id); again.Name != match.Name {
		t.Errorf("the request id gave %s under the image's user, and %s under the assigned one", match.Name, again.Name)
	}
	gs := c.game("assigned")
	gs.Namespace = "assigned"
	gs = c.startMatch(t, gs)
	for _, namespace := range []string{"regatta-hub", "regatta-system", "assigned"} {
		c.wantAssignedUser(t, namespace)
	}
	say(t, addressOf(gs), "EXIT")
	c.awaitGone(t, gs)
}

// wantAssignedUser asks the kernel who runs the containers of a namespace.
func (c *cluster) wantAssignedUser(t *testing.T, namespace string) {
	var pods corev1.PodList
	must(t, c.List(t.Context(), &pods, client.InNamespace(namespace)))
	tasks, running := run(t, "ctr", "--namespace=k8s.io", "tasks", "list"), 0
	for _, pod := range pods.Items {
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if container.State.Running == nil {
				continue
			}
			running++
			pid := regexp.MustCompile(strings.TrimPrefix(container.ContainerID, "containerd://") + ` +(\d+)`).FindStringSubmatch(tasks)
			if pid == nil {
				t.Fatalf("%s of %s is not among the tasks:\n%s", container.Name, pod.Name, tasks)
			}
			process, err := os.Stat("/proc/" + pid[1])
			must(t, err)
			if user := int64(process.Sys().(*syscall.Stat_t).Uid); user != assignedID {
				t.Errorf("%s of %s runs as %d", container.Name, pod.Name, user)
			}
		}
	}
	if running < 2 {
		t.Errorf("only %d containers run in %s", running, namespace)
	}
}
