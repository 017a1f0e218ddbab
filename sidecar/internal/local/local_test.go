package local

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	sdkpb "github.com/regatta-dev/regatta/proto/agones/sdk"
	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
	"github.com/regatta-dev/regatta/sidecar/internal/api"
)

func checkState(t *testing.T, b *Backend, want string) {
	t.Helper()
	synctest.Wait()
	if gs, _ := b.Stored(t.Context()); gs.GetStatus().GetState() != want {
		t.Errorf("state = %q, want %q", gs.GetStatus().GetState(), want)
	}
}

func TestAReservationEndsUnlessTheStateChangesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(BuiltIn(time.Now()))
		reserve := &sidecarv1.Call{Change: &sidecarv1.Call_Reserve{Reserve: &sidecarv1.Reserve{Seconds: 10}}}
		_, _ = b.Submit(t.Context(), reserve)
		time.Sleep(9 * time.Second)
		checkState(t, b, "Reserved")
		time.Sleep(time.Second)
		checkState(t, b, "Ready")

		_, _ = b.Submit(t.Context(), reserve)
		_, _ = b.Submit(t.Context(), &sidecarv1.Call{Change: &sidecarv1.Call_Allocate{}})
		time.Sleep(time.Hour)
		checkState(t, b, "Allocated")
	})
}

func TestEverySaveIsReloaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := &File{Path: filepath.Join(t.TempDir(), "gameserver.yaml")}
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
			time.Sleep(pollInterval)
		}
		must(os.WriteFile(file.Path, []byte("status: {state: Ready}"), 0o600))
		gs, err := file.Load()
		must(err)
		b := New(gs)
		go file.Follow(t.Context(), b, slog.New(slog.DiscardHandler))

		must(os.WriteFile(file.Path, []byte("status: {state: Allocated}"), 0o600))
		checkState(t, b, "Allocated")
		must(os.WriteFile(file.Path, []byte("status: {state: half saved"), 0o600))
		must(os.Remove(file.Path))
		checkState(t, b, "Allocated")
		for _, state := range []string{"Reserved", "Shutdown"} {
			must(os.WriteFile(file.Path+"~", []byte("status: {state: "+state+"}"), 0o600))
			must(os.Rename(file.Path+"~", file.Path))
			checkState(t, b, state)
		}
	})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const asYAML = `kind: GameServer
metadata:
  name: arena
  uid: 77
  creationTimestamp: "2030-01-01T00:00:00Z"
  deletionTimestamp: null
  labels: {mode: duel}
spec:
  health: {periodSeconds: 2}
  counters: {ignored: {count: 1}}
status:
  players: {count: 1, ids: [ignored]}
  ports: [{name: game, port: 7000}]
  counters: {rooms: {count: 1, capacity: 9223372036854775807}}
  lists: {players: {capacity: 2, values: [ann]}}
`
	const asJSON = "{\n\t\"metadata\": {\"name\": \"arena\", \"uid\": \"77\", \"creationTimestamp\": \"2030-01-01T00:00:00Z\", \"labels\": {\"mode\": \"duel\"}},\n" +
		"\t" + `"spec": {"health": {"periodSeconds": 2}}, "status": {"ports": [{"name": "game", "port": 7000}],
		"counters": {"rooms": {"count": 1, "capacity": 9223372036854775807}}, "lists": {"players": {"capacity": 2, "values": ["ann"]}}}}`
	want := &sdkpb.GameServer{}
	served := strings.NewReplacer(`"metadata"`, `"objectMeta"`, `"2030-01-01T00:00:00Z"`, "1893456000").Replace(asJSON)
	if err := protojson.Unmarshal([]byte(served), want); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"YAML":                asYAML,
		"JSON with tabs":      asJSON,
		"from Windows":        "\ufeff" + strings.ReplaceAll(asYAML, "\n", "\r\n"),
		"with empty document": "---\n# a comment\n---\n" + asYAML + "---\n",
	} {
		t.Run(name, func(t *testing.T) {
			got, err := parse([]byte(content))
			if diff := cmp.Diff(want, got, protocmp.Transform()); err != nil || diff != "" {
				t.Errorf("error %v, server (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestEmptyEntriesAreServedAsZero(t *testing.T) {
	gs, err := parse([]byte("status: {counters: {rooms: }, lists: {players: }, ports: [null]}"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := proto.Marshal(gs); err != nil {
		t.Error(err)
	}
	text, err := protojson.MarshalOptions{EmitUnpopulated: true}.Marshal(gs)
	for _, want := range []string{`"rooms":{"count":"0","capacity":"0"}`, `"players":{"capacity":"0","values":[]}`} {
		if err != nil || !strings.Contains(strings.ReplaceAll(string(text), " ", ""), want) {
			t.Errorf("served %s, %v; want it to have %s", text, err, want)
		}
	}
}

func TestBadFilesSayWhatIsWrong(t *testing.T) {
	for content, want := range map[string]string{
		"":                                       "found 0 documents",
		"kind: Fleet":                            `found a "Fleet"`,
		"kind: GameServer\n---\nkind: Service":   "found 2 documents",
		"status:\n  ports: [{port: http}]":       "line 2",
		"metadata:\n  creationTimestamp: today":  `line 2: "today" is not a time`,
		"status: {lists: {a: {capacity: -1}}}":   `status.lists["a"]`,
		"status: {counters: {a: {count: -1}}}\n": `status.counters["a"]`,
	} {
		if _, err := parse([]byte(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("parse(%q) = %v, want an error with %q", content, err, want)
		}
	}
}

func TestChecklist(t *testing.T) {
	ready, label := api.Request{Kind: api.Ready}, api.Request{Kind: api.SetLabel, Value: "1000"}
	annotation := api.Request{Kind: api.SetAnnotation, Value: "1234"}
	for name, tc := range map[string]struct {
		seen []api.Request
		want string
	}{
		"order and repeats do not matter": {seen: []api.Request{annotation, label, ready, ready}},
		"a call is missing":               {seen: []api.Request{label, annotation}, want: "missing calls [ready]"},
		"a call is extra":                 {seen: []api.Request{ready, label, annotation, {Kind: api.Health}}, want: "unexpected calls [health]"},
		"metadata needs the right value": {
			seen: []api.Request{ready, {Kind: api.SetLabel, Value: "1234"}, {Kind: api.SetAnnotation, Value: "1000"}},
			want: "missing calls [setlabel setannotation]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			checklist, err := NewChecklist([]string{"ready", "setlabel", "setannotation"}, BuiltIn(time.Unix(1000, 0)))
			if err != nil {
				t.Fatal(err)
			}
			for _, request := range tc.seen {
				checklist.Observe(request)
			}
			if err := checklist.Verdict(); (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
				t.Errorf("verdict = %v, want %q", err, tc.want)
			}
		})
	}
}
