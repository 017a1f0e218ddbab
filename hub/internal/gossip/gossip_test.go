package gossip

import (
	"bytes"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func key(b byte) []byte { return bytes.Repeat([]byte{b}, keySize) }

// start returns a member that has tried its seeds.
func start(t *testing.T, cfg Config) (g *Group, leave func()) {
	t.Helper()
	cfg.Listen, cfg.Log = "127.0.0.1:0", slog.New(slog.DiscardHandler)
	g, err := Start(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() { g.Run(t.Context()) })
	leave = sync.OnceFunc(g.Close)
	t.Cleanup(func() {
		running.Wait()
		leave()
	})
	<-g.Tried()
	return g, leave
}

func awaitOthers(t *testing.T, g *Group, want ...string) {
	t.Helper()
	for deadline := time.After(time.Minute); ; {
		var got []string
		for _, member := range g.Others() {
			got = append(got, member.Name+" at "+member.API)
		}
		if slices.Sort(got); slices.Equal(got, want) {
			return
		}
		select {
		case <-g.Changed():
		case <-deadline:
			t.Fatalf("the others are %q, want %q", got, want)
		}
	}
}

func TestReplicasFindEachOtherThroughOneSeed(t *testing.T) {
	t.Parallel()
	keys := [][]byte{key(1)}
	first, _ := start(t, Config{Name: "hub", API: ":1", Keys: keys})
	seeds := []string{strings.Replace(first.Self().Gossip, "127.0.0.1", "localhost", 1)}
	second, _ := start(t, Config{Name: "hub", API: ":2", Keys: keys, Seeds: seeds})
	_, leave := start(t, Config{Name: "other", API: "hub.example:3", Keys: keys, Seeds: seeds})
	awaitOthers(t, first, "hub at 127.0.0.1:2", "other at hub.example:3")

	leave()
	awaitOthers(t, second, "hub at 127.0.0.1:1")
}

func TestOnlyASharedKeyJoins(t *testing.T) {
	t.Parallel()
	first, _ := start(t, Config{Name: "first", API: ":1", Keys: [][]byte{key(1), key(2)}})
	seeds := []string{first.Self().Gossip}
	stranger, _ := start(t, Config{Name: "stranger", API: ":2", Keys: [][]byte{key(3)}, Seeds: seeds})
	start(t, Config{Name: "rotated", API: ":3", Keys: [][]byte{key(2), key(1)}, Seeds: seeds})
	awaitOthers(t, first, "rotated at 127.0.0.1:3")
	awaitOthers(t, stranger)
}
