package policystore_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/hub/internal/placement"
	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/store"
	"github.com/regatta-dev/regatta/hub/internal/view"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	quiet = slog.New(slog.DiscardHandler)
	arena = view.Key{Namespace: "default", Name: "arena"}
)

func openEtcd(t *testing.T) *store.Store {
	t.Helper()
	etcd, err := store.Open(t.Context(), store.Config{Dir: t.TempDir()}, quiet)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(etcd.Close)
	return etcd
}

func replicaOf(t *testing.T, etcd *store.Store) *policystore.Store {
	t.Helper()
	s, err := policystore.Load(t.Context(), etcd, quiet)
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() { s.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return s
}

// bump adds one to the generation of arena.
func bump(draft *policystore.Snapshot) error {
	fleet := placement.Fleet{}
	if stored, ok := draft.Fleets[arena]; ok {
		fleet = *stored
	}
	fleet.Generation++
	draft.Fleets[arena] = &fleet
	return nil
}

func cordons(n int, reason string) func(*policystore.Snapshot) error {
	return func(draft *policystore.Snapshot) error {
		for i := range n {
			draft.Cordons[view.Key{Name: fmt.Sprint("c", i)}] = &placement.Cordon{Reason: reason}
		}
		return nil
	}
}

func TestUpdatesAtTwoReplicasLoseNothing(t *testing.T) {
	etcd := openEtcd(t)
	var updates sync.WaitGroup
	for _, replica := range []*policystore.Store{replicaOf(t, etcd), replicaOf(t, etcd)} {
		updates.Go(func() {
			for range 5 {
				if err := replica.Update(t.Context(), bump); err != nil {
					t.Error(err)
				}
			}
		})
	}
	updates.Wait()
	if got := replicaOf(t, etcd).Snapshot().Fleets[arena].Generation; got != 10 {
		t.Errorf("ten updates left generation %d", got)
	}
}

func TestAnUpdateIsAllOrNothing(t *testing.T) {
	s := replicaOf(t, openEtcd(t))
	refused := errors.New("refused")
	if err := s.Update(t.Context(), func(draft *policystore.Snapshot) error { return errors.Join(bump(draft), refused) }); !errors.Is(err, refused) {
		t.Errorf("got %v, want the change's own error", err)
	}
	if err := s.Update(t.Context(), cordons(1000, strings.Repeat("x", 2000))); status.Code(err) != codes.InvalidArgument {
		t.Errorf("an update of 2 MB got %v, want InvalidArgument", err)
	}
	if got := s.Snapshot(); len(got.Fleets)+len(got.Cordons) > 0 {
		t.Fatalf("refused updates left %d fleets and %d cordons", len(got.Fleets), len(got.Cordons))
	}
	// Far more than the 128 operations of a flat transaction.
	if err := s.Update(t.Context(), cordons(2000, "")); err != nil || len(s.Snapshot().Cordons) != 2000 {
		t.Errorf("got %d cordons and %v, want 2000", len(s.Snapshot().Cordons), err)
	}
}

func TestWithoutEtcdPoliciesAreReadButNotChanged(t *testing.T) {
	ctx := t.Context()
	etcd, err := store.Open(ctx, store.Config{Dir: t.TempDir()}, quiet)
	if err != nil {
		t.Fatal(err)
	}
	s := replicaOf(t, etcd)
	if err := s.Update(ctx, cordons(1, "upgrade")); err != nil {
		t.Fatal(err)
	}
	etcd.Close()
	if err := s.Update(t.Context(), bump); status.Code(err) != codes.Unavailable {
		t.Errorf("got %v, want Unavailable", err)
	}
	if got := s.Snapshot().Cluster("c0"); !got.Cordoned || got.Reason != "upgrade" {
		t.Errorf("the cluster reads as %+v", got)
	}
}
