package ledger_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/allocator/ledger"
)

func server(state agonesv1.GameServerState, annotations map[string]string) *agonesv1.GameServer {
	gs := &agonesv1.GameServer{Status: agonesv1.GameServerStatus{State: state}}
	gs.Annotations = annotations
	return gs
}

func TestTheStoredFormIsStable(t *testing.T) {
	const text = "1 w -hs o.k1.d1.1000 j.k2.d2.2000"
	want := ledger.Ledger{Write: "w", ReplyHeld: true, Shared: true, Entries: []ledger.Entry{
		{Role: ledger.RoleOpened, Key: "k1", Digest: "d1", At: time.UnixMilli(1000)},
		{Role: ledger.RoleJoined, Key: "k2", Digest: "d2", At: time.UnixMilli(2000)},
	}}
	var gs agonesv1.GameServer
	want.Put(&gs)
	if got := gs.Annotations[ledger.Annotation]; got != text {
		t.Errorf("stored %q, want %q", got, text)
	}
	if diff := cmp.Diff(want, ledger.Of(&gs)); diff != "" {
		t.Errorf("Of() (-want +got):\n%s", diff)
	}
}

func TestTextThatIsNotUnderstoodNamesNoOpener(t *testing.T) {
	for _, text := range []string{"", "1", "2 w - o.k.d.1", "1 w - o.k.d.1 j.k", "1 w - o.k.d.soon"} {
		if l := ledger.Of(server("", map[string]string{ledger.Annotation: text})); l.Opener().Key != "" {
			t.Errorf("%q has the opener %q", text, l.Opener().Key)
		}
	}
}

func TestNoteSDKAllocate(t *testing.T) {
	for name, tc := range map[string]struct {
		state        agonesv1.GameServerState
		before, want string
	}{
		"on an Allocated server it confirms":             {agonesv1.StateAllocated, "1 w -h o.k.d.1", "1 w - o.k.d.1"},
		"a confirmation leaves a seal in place":          {agonesv1.StateAllocated, "1 w -hxw o.k.d.+1", "1 w -hx o.k.d.+1"},
		"on a Ready server it ends the earlier match":    {agonesv1.StateReady, "1 w -s o.k.d.1 j.l.d.2", "1 w - e.k.d.1 e.l.d.2"},
		"a request that was never answered is forgotten": {agonesv1.StateReady, "1 w -h o.k.d.1", "1 w -"},
	} {
		t.Run(name, func(t *testing.T) {
			gs := server(tc.state, map[string]string{ledger.Annotation: tc.before, ledger.AnnotationConfirmBy: "2036-01-01T00:00:00Z"})
			ledger.NoteSDKAllocate(gs)
			if diff := cmp.Diff(map[string]string{ledger.Annotation: tc.want}, gs.Annotations); diff != "" {
				t.Errorf("annotations (-want +got):\n%s", diff)
			}
		})
	}
	t.Run("a server with no ledger gets none", func(t *testing.T) {
		gs := server(agonesv1.StateReady, nil)
		if ledger.NoteSDKAllocate(gs); gs.Annotations != nil {
			t.Errorf("annotations = %v", gs.Annotations)
		}
	})
}

func TestTrimKeepsTheOpenerAndTheLatestEntries(t *testing.T) {
	for name, tc := range map[string]struct{ cutoff, wantOldest int64 }{
		"by count": {cutoff: 0, wantOldest: 300 - ledger.MaxEntries + 1},
		"by age":   {cutoff: 290, wantOldest: 290},
	} {
		t.Run(name, func(t *testing.T) {
			l := ledger.Ledger{Entries: []ledger.Entry{{Role: ledger.RoleOpened, Key: "opener", At: time.Unix(0, 0)}}}
			for i := 1; i <= 300; i++ {
				l.Entries = append(l.Entries, ledger.Entry{Role: ledger.RoleJoined, Key: strconv.Itoa(i), At: time.Unix(int64(i), 0)})
			}
			l.Trim(time.Unix(tc.cutoff, 0))
			if l.Opener().Key != "opener" || l.Entries[1].At.Unix() != tc.wantOldest || int64(len(l.Entries)) != 302-tc.wantOldest {
				t.Errorf("kept %d entries, starting %v; want the opener, then %d to 300", len(l.Entries), l.Entries[:2], tc.wantOldest)
			}
		})
	}
}
