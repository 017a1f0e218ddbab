package matches_test

import (
	"fmt"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

const (
	exampleGame = "regatta-example-game"
	// shell is an image whose arguments are those of sh.
	shell = "shell"
)

// option changes the template of a Fleet.
type option func(*agonesv1.GameServerTemplateSpec)

// fleet makes a Fleet of the example game. Its health is not checked, because a busy machine can hold up pings.
func (s studio) fleet(cluster, name string, replicas int32, options ...option) {
	s.t.Helper()
	fleet := &agonesv1.Fleet{ObjectMeta: metav1.ObjectMeta{Namespace: s.ns, Name: name}, Spec: agonesv1.FleetSpec{Replicas: replicas}}
	spec := &fleet.Spec.Template.Spec
	spec.Ports, spec.Health.Disabled = []agonesv1.GameServerPort{{Name: "game", ContainerPort: 7654}}, true
	spec.Template.Spec.Containers = []corev1.Container{{Name: "game", Image: exampleGame}}
	for _, change := range options {
		change(&fleet.Spec.Template)
	}
	s.must(sandbox.Cluster(cluster).Create(s.t.Context(), fleet))
}

func running(script string, args ...string) option {
	return func(template *agonesv1.GameServerTemplateSpec) {
		game := &template.Spec.Template.Spec.Containers[0]
		game.Image, game.Args = shell, append([]string{"-c", script, "sh"}, args...)
	}
}

// printing has the game begin its log with a format of printf.
func printing(format string) option {
	return running(`printf "$1"; exec "$2"`, format, rig.Program(exampleGame))
}

func on(node string) option {
	return func(template *agonesv1.GameServerTemplateSpec) { rig.PinTo(&template.Spec.Template.Spec, node) }
}

// ready waits until a Fleet has a Ready server, and returns its name.
func (s studio) ready(cluster, fleet string) (name string) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		var servers agonesv1.GameServerList
		s.must(sandbox.Cluster(cluster).List(s.t.Context(), &servers, client.InNamespace(s.ns),
			client.MatchingLabels{agonesv1.LabelFleet: fleet}, client.MatchingFields{"status.state": string(agonesv1.StateReady)}))
		if len(servers.Items) == 0 {
			return fmt.Errorf("%s has no Ready server in %s", fleet, cluster)
		}
		name = servers.Items[0].Name
		return nil
	})
	return name
}

// allocate runs "regatta allocate", and waits for a server.
func (s studio) allocate(fleet string, flags ...string) *hubv1.AllocateResponse {
	s.t.Helper()
	server := &hubv1.AllocateResponse{}
	s.must(decode(server)(sandbox.TryCLI(s.t,
		append([]string{"allocate", "-n", s.ns, "--fleet", fleet, "--wait", rig.Timeout.String(), "--timeout", "1m", "-o", "json"}, flags...)...)))
	return server
}

// tell sends the example game a command, as a player would.
func (s studio) tell(server *hubv1.AllocateResponse, command string) {
	s.t.Helper()
	rig.Exchange(s.t, addressOf(server), command)
}

func addressOf(server *hubv1.AllocateResponse) string {
	return net.JoinHostPort(server.GetAddress(), strconv.Itoa(int(server.GetPorts()[0].GetPort())))
}

func (s studio) kubectl(cluster string, args ...string) string {
	s.t.Helper()
	return sandbox.Cluster(cluster).Kubectl(s.t, append(args, "--namespace="+s.ns)...)
}
