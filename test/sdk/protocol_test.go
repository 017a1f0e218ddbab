package sdk_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// session speaks the sidecar's protocol by hand.
type session struct {
	t      *testing.T
	stream sidecarv1.SidecarService_ConnectClient
	latest *sidecarv1.Update
}

// open says hello for the Pod's server, with a token or a ticket.
func open(t *testing.T, pod *corev1.Pod, credential string) (*session, error) {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(agentCA(pod))
	conn, err := grpc.NewClient(sandbox.Address(t, "agent-eu", "sidecar"),
		grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: roots, ServerName: agentName})))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	stream, err := sidecarv1.NewSidecarServiceClient(conn).Connect(t.Context(), grpc.WaitForReady(true))
	must(t, err)

	hello := &sidecarv1.Hello{Namespace: pod.Namespace, Name: pod.Name, Credential: &sidecarv1.Hello_Token{Token: credential}}
	if strings.Contains(credential, "/") {
		hello.Credential = &sidecarv1.Hello_Ticket{Ticket: credential}
	}
	must(t, stream.Send(&sidecarv1.ConnectRequest{Message: &sidecarv1.ConnectRequest_Hello{Hello: hello}}))
	greeting, err := stream.Recv()
	return &session{t: t, stream: stream, latest: greeting}, err
}

func mustOpen(t *testing.T, pod *corev1.Pod, credential string) *session {
	t.Helper()
	s, err := open(t, pod, credential)
	must(t, err)
	return s
}

// call sends a batch and waits for its acknowledgement.
func (s *session) call(calls ...*sidecarv1.Call) (err error) {
	must(s.t, s.stream.Send(&sidecarv1.ConnectRequest{Message: &sidecarv1.ConnectRequest_Batch{Batch: &sidecarv1.Batch{Calls: calls}}}))
	for {
		if s.latest, err = s.stream.Recv(); err != nil || s.latest.GetAcknowledged() >= calls[len(calls)-1].GetSequence() {
			return err
		}
	}
}

func (s *session) awaitEnd() (err error) {
	for err == nil {
		_, err = s.stream.Recv()
	}
	return err
}

func addRoom(sequence uint64) *sidecarv1.Call {
	return &sidecarv1.Call{Sequence: sequence, Change: &sidecarv1.Call_Counter{Counter: &sidecarv1.CounterChange{Name: "rooms", Difference: 1}}}
}

func ready(sequence uint64, seen string) *sidecarv1.Call {
	return &sidecarv1.Call{Sequence: sequence, Change: &sidecarv1.Call_Ready{Ready: &sidecarv1.Ready{Allocation: seen}}}
}

func TestACredentialIsGoodForItsOwnPodOnly(t *testing.T) {
	t.Parallel()
	namespace, elsewhere, describe := sandbox.Namespace(t), sandbox.Namespace(t), vacant(t)
	own := launch(t, namespace, "a", describe)
	launch(t, namespace, "b", describe)
	launch(t, elsewhere, "a", describe)
	pods := awaitPods(t, namespace, 2)
	pod, neighbour, namesake := &pods[0], &pods[1], &awaitPods(t, elsewhere, 1)[0]
	token := tokenOf(t, pod, audience)
	first := mustOpen(t, pod, token)
	ticket := first.latest.GetTicket()

	plain := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "plain", Annotations: map[string]string{"regatta.dev/agent-ca": string(agentCA(pod))}}}
	plain.Spec = corev1.PodSpec{NodeName: pod.Spec.NodeName, Containers: []corev1.Container{{Name: "main", Image: "main"}}}
	must(t, cluster().Create(t.Context(), plain))
	unbound := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}
	for name, tc := range map[string]struct {
		target     *corev1.Pod
		credential string
		want       codes.Code
	}{
		"its ticket for its own server":     {pod, ticket, codes.OK},
		"its ticket for a neighbour":        {neighbour, ticket, codes.PermissionDenied},
		"its ticket in another namespace":   {namesake, ticket, codes.PermissionDenied},
		"its token for a neighbour":         {neighbour, token, codes.PermissionDenied},
		"its ticket with the names edited":  {neighbour, strings.NewReplacer("/a/", "/b/", string(pod.UID), string(neighbour.UID)).Replace(ticket), codes.Unauthenticated},
		"a token meant for the API server":  {pod, tokenOf(t, pod), codes.Unauthenticated},
		"a token that is bound to no Pod":   {pod, tokenOf(t, unbound, audience), codes.Unauthenticated},
		"the token of a Pod with no server": {plain, tokenOf(t, plain, audience), codes.PermissionDenied},
		"no credential":                     {pod, "", codes.Unauthenticated},
	} {
		if _, err := open(t, tc.target, tc.credential); status.Code(err) != tc.want {
			t.Errorf("%s: got %v, want %s", name, err, tc.want)
		}
	}

	// A standalone server outlives its Pod, and then another takes its name.
	checkRefused := func(when string) {
		t.Helper()
		for _, credential := range []string{ticket, token} {
			if _, err := open(t, pod, credential); status.Code(err) != codes.PermissionDenied && status.Code(err) != codes.Unauthenticated {
				t.Errorf("%s, the old Pod's credential gave %v", when, err)
			}
		}
	}
	must(t, cluster().Delete(t.Context(), pod, client.GracePeriodSeconds(0)))
	if err := first.awaitEnd(); status.Code(err) != codes.PermissionDenied {
		t.Errorf("the open stream ended with %v, want PermissionDenied", err)
	}
	checkRefused("with the Pod gone")
	must(t, cluster().Delete(t.Context(), own.get()))
	own.awaitGone()
	launch(t, namespace, "a", describe)
	awaitPods(t, namespace, 3)
	checkRefused("with a new Pod of that name")
}

func TestARepeatedCallIsAppliedOnce(t *testing.T) {
	t.Parallel()
	s := launch(t, sandbox.Namespace(t), "arena", vacant(t))
	pod := &awaitPods(t, s.Namespace, 1)[0]
	first := mustOpen(t, pod, tokenOf(t, pod, audience))
	second := mustOpen(t, pod, first.latest.GetTicket())

	must(t, first.call(addRoom(1), addRoom(2)))
	must(t, second.call(addRoom(1), addRoom(2), addRoom(3)))
	must(t, first.call(addRoom(3), addRoom(4)))
	if got := s.get().Status.Counters["rooms"].Count; got != 4 {
		t.Errorf("four calls made %d rooms", got)
	}
	if err := first.call(addRoom(6), addRoom(5)); status.Code(err) != codes.InvalidArgument {
		t.Errorf("calls out of order gave %v, want InvalidArgument", err)
	}
}

func TestAReadyLosesToAnAllocationItHadNotSeen(t *testing.T) {
	t.Parallel()
	s := launch(t, sandbox.Namespace(t), "arena", vacant(t))
	pod := &awaitPods(t, s.Namespace, 1)[0]
	sidecar := mustOpen(t, pod, tokenOf(t, pod, audience))
	must(t, sidecar.call(ready(1, "")))

	seen := ""
	for sequence := uint64(2); sequence <= 3; sequence++ { // An allocation, then a re-allocation.
		allocate(t, s.Namespace, "scheduling: Packed")
		must(t, sidecar.call(ready(sequence, seen)), inState(agonesv1.StateAllocated)(s.get()))
		if refusals := sidecar.latest.GetRefusals(); len(refusals) != 1 {
			t.Errorf("refusals = %v, want one", refusals)
		}
		seen = sidecar.latest.GetAllocation()
	}
	must(t, sidecar.call(ready(4, seen)), inState(agonesv1.StateReady)(s.get()))
}

func TestAReturningSidecarLearnsTheAgeOfTheAllocationThatItMissed(t *testing.T) {
	t.Parallel()
	s := launch(t, sandbox.Namespace(t), "arena", vacant(t))
	pod := &awaitPods(t, s.Namespace, 1)[0]
	s.await(inState(agonesv1.StateScheduled))
	cluster().Kubectl(t, "patch", "gs", s.Name, "--namespace="+s.Namespace, "--type=merge", fmt.Sprintf(
		`--patch={"metadata": {"annotations": {%q: %q}}, "status": {"state": "Allocated"}}`,
		agonesv1.AnnotationLastAllocated, time.Now().Add(-time.Hour).Format(time.RFC3339)))

	token := tokenOf(t, pod, audience)
	rig.Eventually(t, func() error {
		if age := time.Duration(mustOpen(t, pod, token).latest.GetAllocationAgeMillis()) * time.Millisecond; age.Truncate(time.Hour) != time.Hour {
			return fmt.Errorf("the allocation is said to be %s old, want an hour", age)
		}
		return nil
	})
}

func TestAServerWhoseSidecarIsAwayIsAllocatedLast(t *testing.T) {
	t.Parallel()
	namespace, describe := sandbox.Namespace(t), vacant(t)
	var servers []server
	for i := range 3 {
		servers = append(servers, launch(t, namespace, fmt.Sprint("arena-", i), describe))
	}
	for i, pod := range awaitPods(t, namespace, 3) {
		sidecar := mustOpen(t, &pod, tokenOf(t, &pod, audience))
		must(t, sidecar.call(ready(1, "")))
		if servers[i].await(inState(agonesv1.StateReady)); i != 1 {
			must(t, sidecar.stream.CloseSend())
			_ = sidecar.awaitEnd()
		}
	}
	allocate(t, namespace, "scheduling: Packed")
	must(t, inState(agonesv1.StateAllocated)(servers[1].get()))
}
