package ports_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/ports"
)

type portList = []agonesv1.GameServerPort

var dynamic = agonesv1.GameServerPort{PortPolicy: agonesv1.PortPolicyDynamic, Range: "default", ContainerPort: 26000}

func first(int) int { return 0 }

// poolHolding returns a pool over 7000-7002 in which one server holds each number given.
func poolHolding(numbers ...int32) *ports.Pool {
	pool := ports.NewPool(ports.Ranges{"default": {Min: 7000, Max: 7002}, "voice": {Min: 9000, Max: 9000}}, first)
	for _, number := range numbers {
		pool.Observe(nil, serverWith(portList{{PortPolicy: agonesv1.PortPolicyStatic, HostPort: number}}))
	}
	return pool
}

func serverWith(list portList) *agonesv1.GameServer {
	return &agonesv1.GameServer{Spec: agonesv1.GameServerSpec{Ports: list}}
}

func mustAssign(t rapid.TB, pool *ports.Pool, list portList) ports.Draw {
	t.Helper()
	draw, err := pool.Assign(list)
	if err != nil {
		t.Fatal(err)
	}
	return draw
}

func TestEveryPolicyAndProtocolIsPublished(t *testing.T) {
	draw := mustAssign(t, poolHolding(), portList{
		{Name: "game", PortPolicy: agonesv1.PortPolicyDynamic, Range: "default", ContainerPort: 26000, Protocol: agonesv1.ProtocolTCPUDP},
		{Name: "admin", PortPolicy: agonesv1.PortPolicyStatic, HostPort: 7000, ContainerPort: 80, Protocol: corev1.ProtocolTCP},
		{Name: "voice", PortPolicy: agonesv1.PortPolicyPassthrough, Range: "voice", Protocol: corev1.ProtocolUDP},
		{Name: "direct", PortPolicy: agonesv1.PortPolicyNone, ContainerPort: 555, Protocol: agonesv1.ProtocolTCPUDP},
		{Name: "proxied", PortPolicy: agonesv1.PortPolicyStatic, ContainerPort: 666, Protocol: corev1.ProtocolUDP},
	})
	want := []agonesv1.GameServerStatusPort{
		{Name: "game-tcp", Port: 7001},
		{Name: "admin", Port: 7000},
		{Name: "voice", Port: 9000},
		{Name: "direct-tcp", Port: 555},
		{Name: "proxied", Port: 666},
		{Name: "game-udp", Port: 7001},
		{Name: "direct-udp", Port: 555},
	}
	if diff := cmp.Diff(want, ports.Published(draw.Ports)); diff != "" {
		t.Errorf("published ports (-want +got):\n%s", diff)
	}
	if got := draw.Ports[2].ContainerPort; got != 9000 {
		t.Errorf("the Passthrough port's container port is %d, want 9000", got)
	}
	if ports.Pending(draw.Ports) {
		t.Error("assigned ports are still pending")
	}
}

func TestAPortStaysHeldWhateverAnEditDoesToTheSpec(t *testing.T) {
	for name, spec := range map[string]portList{
		"the manifest is applied again": {{ContainerPort: 26000}},
		"the port is renumbered":        {{PortPolicy: agonesv1.PortPolicyStatic, ContainerPort: 26000, HostPort: 80}},
		"the port is taken out":         nil,
	} {
		pool, edited := poolHolding(7001), serverWith(spec)
		edited.Status.Ports = []agonesv1.GameServerStatusPort{{Port: 7000}}
		pool.Observe(nil, edited)
		if got := mustAssign(t, pool, portList{dynamic}).Ports[0].HostPort; got != 7002 {
			t.Errorf("%s: drew %d, want the only free port, 7002", name, got)
		}
	}
}

func TestMove(t *testing.T) {
	for name, tc := range map[string]struct {
		taken  []int32 // the server's own 7000 included
		gamble bool
		want   int32
	}{
		"to a port that has come free":       {taken: []int32{7000, 7000, 7001}, want: 7002},
		"not while all are as busy":          {taken: []int32{7000, 7000, 7001, 7002}, want: 7000},
		"on a gamble, to one that's as busy": {taken: []int32{7000, 7000, 7001, 7002}, gamble: true, want: 7001},
		"on a gamble, away from a stranger":  {taken: []int32{7000}, gamble: true, want: 7001},
		"never to a busier one":              {taken: []int32{7000, 7001, 7002}, gamble: true, want: 7000},
	} {
		t.Run(name, func(t *testing.T) {
			half := dynamic
			half.HostPort = 7000
			draw, moved := poolHolding(tc.taken...).Move(portList{half, half}, tc.gamble)
			if tcp, udp := draw.Ports[0].HostPort, draw.Ports[1].HostPort; tcp != tc.want || udp != tc.want || moved != (tc.want != 7000) {
				t.Errorf("Move() = %d and %d, %t, want both on %d", tcp, udp, moved, tc.want)
			}
		})
	}
}

func TestNoPortIsSharedWhileAnotherIsLessHeldAndNoneLeaks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const low, size = 7000, 5
		pool := ports.NewPool(ports.Ranges{"default": {Min: low, Max: low + size - 1}}, func(n int) int {
			return rapid.IntRange(0, n-1).Draw(t, "start")
		})
		var stored []*agonesv1.GameServer
		t.Repeat(map[string]func(*rapid.T){
			"create": func(t *rapid.T) {
				holders := make([]int, size)
				for _, gs := range stored {
					for _, port := range gs.Spec.Ports {
						holders[port.HostPort-low]++
					}
				}
				draw := mustAssign(t, pool, slices.Repeat(portList{dynamic}, rapid.IntRange(1, size).Draw(t, "ports")))
				for _, port := range draw.Ports {
					if holders[port.HostPort-low] != slices.Min(holders) {
						t.Fatalf("drew %d, with holders %v", port.HostPort, holders)
					}
					holders[port.HostPort-low] = len(stored) + 1 // so that drawing it again fails
				}
				if rapid.Bool().Draw(t, "write succeeds") {
					stored = append(stored, serverWith(draw.Ports))
					pool.Observe(nil, stored[len(stored)-1])
				}
				draw.Release()
			},
			"delete": func(t *rapid.T) {
				if len(stored) == 0 {
					t.Skip()
				}
				i := rapid.IntRange(0, len(stored)-1).Draw(t, "server")
				pool.Observe(stored[i], nil)
				stored = slices.Delete(stored, i, i+1)
			},
		})
	})
}

func TestBadRangesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"voice=7900-8100":  "overlaps default (7000-8000)",
		"voice=9100-9000":  "must run upwards",
		"voice=9000-70000": "within 1-65535",
		"default=1-2":      "given twice",
		"9000-9100":        "NAME=MIN-MAX",
		"voice=9000":       "NAME=MIN-MAX",
	} {
		if _, err := ports.ParseRanges(ports.Range{Min: 7000, Max: 8000}, []string{text}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseRanges(%q) = %v, want an error with %q", text, err, want)
		}
	}
}
