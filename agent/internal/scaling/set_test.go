package scaling

import (
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

var epoch = time.Date(2036, time.March, 1, 12, 0, 0, 0, time.UTC)

type trait = func(*agonesv1.GameServer)

func server(name string, state agonesv1.GameServerState, traits ...trait) *agonesv1.GameServer {
	gs := &agonesv1.GameServer{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
	gs.Status.State = state
	for _, apply := range traits {
		apply(gs)
	}
	return gs
}

func ready(name string, traits ...trait) *agonesv1.GameServer {
	return server(name, agonesv1.StateReady, traits...)
}

func on(node string) trait { return func(gs *agonesv1.GameServer) { gs.Status.NodeName = node } }

func aged(d time.Duration) trait {
	return func(gs *agonesv1.GameServer) { gs.CreationTimestamp.Time = epoch.Add(-d) }
}

func rooms(count, capacity int64) trait {
	return func(gs *agonesv1.GameServer) {
		gs.Status.Counters = map[string]agonesv1.CounterStatus{"rooms": {Count: count, Capacity: capacity}}
	}
}

func deleted(gs *agonesv1.GameServer) { gs.DeletionTimestamp = &metav1.Time{} }

func namesOf(servers []*agonesv1.GameServer) string {
	var names []string
	for _, gs := range servers {
		names = append(names, gs.Name)
	}
	return strings.Join(names, " ")
}

func TestMissingAndSurplus(t *testing.T) {
	buffered := func(spare, room int32) Allowance { return Allowance{Spare: spare, Room: room, ReplaceErrors: true} }
	for name, tc := range map[string]struct {
		set              Set
		allowed          Allowance
		missing, surplus int32
	}{
		"starting and used servers hold their places": {Set{5, counts{Starting: 1, Reserved: 1, Allocated: 1}}, NoAutoscaler(), 2, 0},
		"stopping and Unhealthy servers do not":       {Set{3, counts{Shutdown: 1, Terminating: 1, Unhealthy: 1}}, NoAutoscaler(), 3, 0},
		"an Error server holds its place":             {Set{2, counts{Error: 1}}, NoAutoscaler(), 1, 0},
		"but is no buffer":                            {Set{2, counts{Error: 1}}, buffered(2, Unlimited), 2, 0},
		"a full buffer needs no server":               {Set{25, counts{Ready: 3, Reserved: 1, Scheduled: 1}}, buffered(5, Unlimited), 0, 0},
		"a short buffer is topped up and no more":     {Set{25, counts{Ready: 3, Allocated: 4}}, buffered(5, Unlimited), 2, 0},
		"a cap on Pods wins over the buffer":          {Set{5, counts{Terminating: 4}}, buffered(5, 1), 1, 0},
		"the buffer removes nothing by itself":        {Set{9, counts{Ready: 9}}, buffered(5, Unlimited), 0, 0},
		"only idle servers are surplus":               {Set{0, counts{Ready: 1, Starting: 1, Allocated: 3, Reserved: 2}}, NoAutoscaler(), 0, 2},
	} {
		t.Run(name, func(t *testing.T) {
			if missing, surplus := tc.set.Missing(tc.allowed), tc.set.Surplus(); missing != tc.missing || surplus != tc.surplus {
				t.Errorf("missing %d and surplus %d, want %d and %d", missing, surplus, tc.missing, tc.surplus)
			}
		})
	}
}

func TestSpent(t *testing.T) {
	errored := func(ago time.Duration) trait {
		return func(gs *agonesv1.GameServer) { gs.MarkError(agonesv1.Reason{}, epoch.Add(-ago)) }
	}
	servers := []*agonesv1.GameServer{
		ready("ready"), server("unhealthy", agonesv1.StateUnhealthy), server("going", agonesv1.StateUnhealthy, deleted),
		ready("stale", errored(30*time.Second)), ready("fresh", errored(10*time.Second)), ready("displaced", errored(0)),
	}
	spent, next := Set{Replicas: 2, States: counts{Ready: 1}}.Spent(servers, epoch)
	if got, want := namesOf(spent), "unhealthy stale displaced"; got != want || next.Sub(epoch) != 20*time.Second {
		t.Errorf("Spent = %q and again in %s, want %q and 20s", got, next.Sub(epoch), want)
	}
}

func TestASetKeepsOnlyItsLatestFailures(t *testing.T) {
	failed := func(cause string, ago time.Duration) trait {
		return func(gs *agonesv1.GameServer) {
			gs.MarkUnhealthy(agonesv1.Reason{Cause: cause}, epoch.Add(-ago))
			gs.Annotations[agonesv1.AnnotationTTLAfterFailed] = "1h"
			gs.OwnerReferences = []metav1.OwnerReference{{Kind: "GameServerSet", Controller: new(true)}}
		}
	}
	servers := []*agonesv1.GameServer{
		ready("podless", on("n"), failed(agonesv1.CausePodDeleted, 0)), ready("nodeless", on(""), failed(agonesv1.CauseStartDeadlineExceeded, 0)),
	}
	for i, name := range strings.Fields("a b c d e f g") {
		servers = append(servers, ready(name, on("n"), failed(agonesv1.CauseCrashed, time.Duration(i)*time.Second)))
	}
	if spent, _ := (Set{}).Spent(servers, epoch); namesOf(spent) != "g f podless nodeless" {
		t.Errorf("Spent = %q, want the two oldest and those with nothing to show", namesOf(spent))
	}
}

func TestRemovalOrder(t *testing.T) {
	type servers = []*agonesv1.GameServer
	load := map[string]int32{"light": 1, "heavy": 3, "equal": 1}
	byRooms := func(order agonesv1.PriorityOrder) []agonesv1.Priority {
		return []agonesv1.Priority{{Type: agonesv1.PriorityList, Key: "absent"}, {Type: agonesv1.PriorityCounter, Key: "rooms", Order: order}}
	}
	mixed := servers{
		ready("d", on("heavy")), server("c", agonesv1.StateScheduled, on("heavy")),
		ready("b", on("light")), ready("e", on("equal")), server("z", agonesv1.StateStarting),
	}
	filled := servers{ready("none"), ready("empty", rooms(0, 5)), ready("full", rooms(9, 9)), ready("half", rooms(2, 4))}
	for name, tc := range map[string]struct {
		order   RemovalOrder
		servers servers
		want    string
	}{
		"servers in use, failed or going are never chosen": {RemovalOrder{}, servers{
			server("a", agonesv1.StateAllocated), server("r", agonesv1.StateReserved), server("u", agonesv1.StateUnhealthy), ready("d", deleted),
		}, ""},
		"Packed empties the emptiest node":             {RemovalOrder{}, mixed, "z e b c d"},
		"an update drops every starting server first":  {RemovalOrder{Updating: true}, mixed, "z c e b d"},
		"Ascending takes the least free, keyless last": {RemovalOrder{Priorities: byRooms(agonesv1.Ascending)}, filled, "full half empty none"},
		"Descending takes the most free, keyless last": {RemovalOrder{Priorities: byRooms(agonesv1.Descending)}, filled, "empty half full none"},
		"Distributed levels the nodes, oldest first": {RemovalOrder{Scheduling: agonesv1.Distributed}, servers{
			ready("l", on("light"), aged(9)), ready("h1", on("heavy"), aged(1)), ready("h2", on("heavy"), aged(2)), ready("h3", on("heavy"), aged(3)),
		}, "h3 h2 l h1"},
		"Distributed puts priorities before nodes": {RemovalOrder{Scheduling: agonesv1.Distributed, Priorities: byRooms(agonesv1.Ascending)}, servers{
			ready("h", on("heavy"), rooms(0, 5)), ready("l", on("light"), rooms(4, 5)),
		}, "l h"},
	} {
		t.Run(name, func(t *testing.T) {
			tc.order.Load = load
			if got := namesOf(tc.order.Idle(tc.servers)); got != tc.want {
				t.Errorf("Idle = %q, want %q", got, tc.want)
			}
		})
	}
}

func TestOverflowing(t *testing.T) {
	marks := &agonesv1.AllocationOverflow{Labels: map[string]string{"leaving": ""}}
	marked := func(gs *agonesv1.GameServer) { gs.Labels = marks.Labels }
	servers := []*agonesv1.GameServer{
		ready("idle"), server("a", agonesv1.StateAllocated), server("b", agonesv1.StateAllocated), server("c", agonesv1.StateAllocated, marked),
	}
	for replicas, want := range []string{"a b", "a", "", "", ""} {
		if got := namesOf(RemovalOrder{}.Overflowing(servers, int32(replicas), marks)); got != want {
			t.Errorf("with %d replicas, Overflowing = %q, want %q", replicas, got, want)
		}
	}
}

func BenchmarkRemovalOrder(b *testing.B) {
	for _, size := range []int{1000, 10000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			order, servers := RemovalOrder{Load: map[string]int32{}}, make([]*agonesv1.GameServer, size)
			for i := range servers {
				node := "node-" + strconv.Itoa(i%(size/50))
				servers[i] = ready("server-"+strconv.Itoa(i*7919%size), on(node))
				order.Load[node]++
			}
			for b.Loop() {
				order.Idle(servers)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size), "ns/server")
		})
	}
}
