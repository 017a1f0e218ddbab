package sdk_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/sidecar/internal/api"
	"github.com/regatta-dev/regatta/sidecar/internal/local"
	"github.com/regatta-dev/regatta/sidecar/sdk"
)

// TestMain gives the examples their sidecar.
func TestMain(m *testing.M) {
	address, stop := serve("127.0.0.1:0", func(api.Request) {})
	defer stop()
	host, port, _ := net.SplitHostPort(address)
	if os.Setenv("AGONES_SDK_GRPC_HOST", host) != nil || os.Setenv("AGONES_SDK_GRPC_PORT", port) != nil {
		log.Panic("cannot set the environment")
	}
	m.Run()
}

func serve(address string, observe func(api.Request)) (bound string, stop func()) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		log.Panic(err)
	}
	server := (&api.Server{Backend: local.New(local.BuiltIn(time.Now())), Observe: observe, Local: true}).GRPC()
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String(), server.Stop
}

func connect(t *testing.T, address string) *sdk.Client {
	t.Helper()
	client, err := sdk.NewAt(address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestCountersAndLists(t *testing.T) {
	address, stop := serve("127.0.0.1:0", func(api.Request) {})
	defer stop()
	client, ctx := connect(t, address), t.Context()
	for _, step := range []struct{ got, want string }{
		{fmt.Sprint(client.SetCount(ctx, "rooms", 8)), "{8 10} <nil>"},
		{fmt.Sprint(client.AddToCounter(ctx, "rooms", -1)), "{7 10} <nil>"},
		{fmt.Sprint(client.AddToCounter(ctx, "rooms", 0)), "{7 10} <nil>"},
		{fmt.Sprint(client.AddToCounter(ctx, "rooms", 4)), "code = Unknown desc = out of range."},
		{fmt.Sprint(client.SetCounterCapacity(ctx, "rooms", 5)), "{5 5} <nil>"},
		{fmt.Sprint(client.Counter(ctx, "rooms")), "{5 5} <nil>"},
		{fmt.Sprint(client.RemoveFromList(ctx, "players", "test0")), "{[test1 test2] 100} <nil>"},
		{fmt.Sprint(client.SetListCapacity(ctx, "players", 1)), "{[test1] 1} <nil>"},
		{fmt.Sprint(client.SetListValues(ctx, "players", nil)), "{[] 1} <nil>"},
		{fmt.Sprint(client.AddToList(ctx, "players", "red")), "{[red] 1} <nil>"},
		{fmt.Sprint(client.List(ctx, "players")), "{[red] 1} <nil>"},
	} {
		if !strings.Contains(step.got, step.want) {
			t.Errorf("got %s, want %s", step.got, step.want)
		}
	}
}

func TestMetadataPingsAndShortReservations(t *testing.T) {
	requests := make(chan api.Request, 10)
	address, stop := serve("127.0.0.1:0", func(request api.Request) { requests <- request })
	defer stop()
	client, ctx := connect(t, address), t.Context()

	if err := client.Health(ctx); err != nil || len(requests) != 1 {
		t.Fatalf("Health returned %v after %d pings", err, len(requests))
	}
	for _, err := range []error{client.SetLabel(ctx, "mode", "duel"), client.SetAnnotation(ctx, "map", "harbour"), client.Reserve(ctx, time.Millisecond)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	// Rounded down to zero seconds, the reservation would never end.
	for gs, err := range client.Watch(ctx) {
		meta := gs.GetObjectMeta()
		if err != nil || meta.GetLabels()["agones.dev/sdk-mode"] != "duel" || meta.GetAnnotations()["agones.dev/sdk-map"] != "harbour" {
			t.Fatalf("the watch gave %v, %v", meta, err)
		}
		if gs.GetStatus().GetState() == "Ready" {
			break
		}
	}
}

func TestAWatchOutlivesTheSidecarButNotItsContext(t *testing.T) {
	address, stop := serve("127.0.0.1:0", func(api.Request) {})
	defer func() { stop() }()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()

	var ends []codes.Code
	for _, err := range connect(t, address).Watch(ctx) {
		if ends = append(ends, status.Code(err)); len(ends) == 1 {
			stop()
			_, stop = serve(address, func(api.Request) {})
		} else {
			cancel()
		}
	}
	if got, want := fmt.Sprint(ends), "[OK OK Canceled]"; got != want {
		t.Errorf("the watch yielded %s, want %s", got, want)
	}
}
