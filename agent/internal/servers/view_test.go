package servers

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// change is one entry in the API server's history. Its version is its index plus one.
type change struct {
	gs      *agonesv1.GameServer
	deleted bool
}

func drawHistory(t *rapid.T) []change {
	var history []change
	uids := map[string]types.UID{}
	for version := range rapid.IntRange(1, 30).Draw(t, "changes") {
		name := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name")
		deleted := uids[name] != "" && rapid.Bool().Draw(t, "deleted")
		if uids[name] == "" {
			uids[name] = types.UID(fmt.Sprint(name, version))
		}
		owner := types.UID(rapid.SampledFrom([]string{"x", "y"}).Draw(t, "owner"))
		history = append(history, change{deleted: deleted, gs: &agonesv1.GameServer{ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: uids[name], ResourceVersion: strconv.Itoa(version + 1),
			OwnerReferences: []metav1.OwnerReference{{UID: owner, Controller: new(true)}},
		}}})
		if deleted {
			delete(uids, name)
		}
	}
	return history
}

func stateAfter(history []change) map[types.NamespacedName]*agonesv1.GameServer {
	state := map[types.NamespacedName]*agonesv1.GameServer{}
	for _, c := range history {
		if state[Key(c.gs)] = c.gs; c.deleted {
			delete(state, Key(c.gs))
		}
	}
	return state
}

// follower is a subscriber that fails on any notice that goes back in time.
type follower struct {
	t     *rapid.T
	known map[types.NamespacedName]*agonesv1.GameServer
	gone  map[types.UID]bool
}

func (f *follower) notify(old, latest *agonesv1.GameServer) {
	switch {
	case latest == nil:
		f.gone[old.UID] = true
		delete(f.known, Key(old))
		return
	case f.gone[latest.UID]:
		f.t.Fatalf("server %s came back", latest.UID)
	case old != f.known[Key(latest)]:
		f.t.Fatalf("the old version of %s is not the last one delivered", latest.UID)
	case old != nil && (old.UID != latest.UID || !newer(latest.ResourceVersion, old.ResourceVersion)):
		f.t.Fatalf("%s@%s was followed by %s@%s", old.UID, old.ResourceVersion, latest.UID, latest.ResourceVersion)
	}
	f.known[Key(latest)] = latest
}

func TestViewOnlyMovesForwardHoweverRepliesAndListsInterleaveWithTheWatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		history := drawHistory(t)
		f := &follower{t: t, known: map[types.NamespacedName]*agonesv1.GameServer{}, gone: map[types.UID]bool{}}
		v := newView()
		v.subscribers = append(v.subscribers, f.notify)

		for watched := 0; watched < len(history); {
			at := rapid.IntRange(0, len(history)-1).Draw(t, "at")
			switch source := rapid.SampledFrom([]string{"watch", "watch", "reply", "list", "relist"}).Draw(t, "source"); {
			case source == "reply" && !history[at].deleted:
				v.saw(history[at].gs)
			case source == "list", source == "relist" && at >= watched:
				v.listed(slices.Collect(maps.Values(stateAfter(history[:at+1]))), strconv.Itoa(at+1))
				if source == "relist" {
					watched = at + 1
				}
			case history[watched].deleted:
				v.deleted(history[watched].gs)
				watched++
			default:
				v.changed(history[watched].gs)
				watched++
			}
		}

		want := stateAfter(history)
		if !maps.Equal(v.byKey, want) || !maps.Equal(f.known, want) {
			t.Fatalf("the view holds %v and its subscriber %v, want %v", v.byKey, f.known, want)
		}
		owned := map[types.NamespacedName]*agonesv1.GameServer{}
		for owner, servers := range v.byOwner {
			for key, gs := range servers {
				if owned[key] = gs; gs.OwnerReferences[0].UID != owner {
					t.Fatalf("%s is filed under owner %s", key, owner)
				}
			}
		}
		if !maps.Equal(owned, want) {
			t.Fatalf("the owners hold %v, want %v", owned, want)
		}
	})
}

func TestARestoredEtcdReplacesTheView(t *testing.T) {
	at := func(name, version string) *agonesv1.GameServer {
		return &agonesv1.GameServer{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: version}}
	}
	f := &feed{store: &Store{view: newView(), synced: make(chan struct{})}}
	if err := f.Replace([]any{at("later", "100")}, "100"); err != nil {
		t.Fatal(err)
	}
	restored := at("earlier", "8")
	if err := f.Replace([]any{restored}, "9"); err != nil {
		t.Fatal(err)
	}
	if want := map[types.NamespacedName]*agonesv1.GameServer{Key(restored): restored}; !maps.Equal(f.store.byKey, want) {
		t.Errorf("the view holds %v, want %v", f.store.byKey, want)
	}
}
