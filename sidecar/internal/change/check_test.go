package change

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/regatta-dev/regatta/internal/sdkrules"
	sdkpb "github.com/regatta-dev/regatta/proto/agones/sdk"
	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

type (
	counter = sidecarv1.CounterChange
	list    = sidecarv1.ListChange
)

func sample() View {
	return View{MaxListCapacity: 500, Server: &sdkpb.GameServer{Status: &sdkpb.GameServer_Status{
		Counters: map[string]*sdkpb.GameServer_Status_CounterStatus{"rooms": {Count: 4, Capacity: 10}},
		Lists: map[string]*sdkpb.GameServer_Status_ListStatus{
			"players": {Capacity: 3, Values: []string{"a", "b"}},
			"full":    {Capacity: 1, Values: []string{"a"}},
		},
	}}}
}

// after returns the error's text, or else the result as describe puts it.
func after(t *testing.T, call *sidecarv1.Call, describe func(*sdkpb.GameServer_Status) string) string {
	t.Helper()
	before := sample()
	view, err := before.After(call)
	if !proto.Equal(before.Server, sample().Server) {
		t.Error("the call modified a server that watchers share")
	}
	if err != nil {
		return status.Convert(err).Message()
	}
	return describe(view.Server.GetStatus())
}

func TestCounters(t *testing.T) {
	const countRange = "out of range. Count must be within range [0,Capacity]. "
	for name, tc := range map[string]struct {
		change *counter
		want   string
	}{
		"up to the capacity":                    {&counter{Name: "rooms", Difference: 6}, "10 of 10"},
		"down to zero":                          {&counter{Name: "rooms", Difference: -4}, "0 of 10"},
		"capacity, then count, then difference": {&counter{Name: "rooms", Capacity: new(int64(50)), Count: new(int64(40)), Difference: 2}, "42 of 50"},
		"a lower capacity takes the count down": {&counter{Name: "rooms", Capacity: new(int64(2))}, "2 of 2"},
		"past the capacity":                     {&counter{Name: "rooms", Difference: 7}, countRange + "Found Count: 11, Capacity: 10"},
		"below zero":                            {&counter{Name: "rooms", Count: new(int64(-1))}, countRange + "Found Count: -1, Capacity: 10"},
		"past the new capacity":                 {&counter{Name: "rooms", Capacity: new(int64(2)), Difference: 1}, countRange + "Found Count: 3, Capacity: 2"},
		"past 64 bits":                          {&counter{Name: "rooms", Difference: math.MaxInt64}, countRange + "Found Count: 9223372036854775811, Capacity: 10"},
		"a negative capacity":                   {&counter{Name: "rooms", Capacity: new(int64(-1))}, "out of range. Capacity must be greater than or equal to 0. Found Capacity: -1"},
		"no such counter":                       {&counter{Name: "seats", Difference: 1}, "counter not found: seats"},
	} {
		t.Run(name, func(t *testing.T) {
			got := after(t, &sidecarv1.Call{Change: &sidecarv1.Call_Counter{Counter: tc.change}}, func(s *sdkpb.GameServer_Status) string {
				return fmt.Sprint(s.GetCounters()["rooms"].GetCount(), " of ", s.GetCounters()["rooms"].GetCapacity())
			})
			if got != tc.want {
				t.Errorf("got  %s\nwant %s", got, tc.want)
			}
		})
	}
}

func TestLists(t *testing.T) {
	repeats := &sidecarv1.ListChange_Values{Values: []string{"x", "y", "x", "z", "w"}}
	for name, tc := range map[string]struct {
		change *list
		want   string
	}{
		"an add goes last":                       {&list{Name: "players", Add: new("c")}, "[a b c] of 3"},
		"a removal keeps the order":              {&list{Name: "players", Remove: new("a")}, "[b] of 3"},
		"new values are distinct and cut to fit": {&list{Name: "players", Replace: repeats}, "[x y z] of 3"},
		"a lower capacity cuts from the end":     {&list{Name: "players", Capacity: new(int64(1))}, "[a] of 1"},
		"past the configured limit":              {&list{Name: "players", Capacity: new(int64(501))}, "out of range. Capacity must be within range [0,500]. Found Capacity: 501"},
		"full is said before duplicate":          {&list{Name: "full", Add: new("a")}, "out of range. No available capacity. Current Capacity: 1, List Size: 1"},
		"a duplicate":                            {&list{Name: "players", Add: new("a")}, "already exists. Value: a already in List: players"},
		"an absent value":                        {&list{Name: "players", Remove: new("z")}, "not found: value z not in list players"},
		"adding to no such list":                 {&list{Name: "teams", Add: new("a")}, "list not found: teams"},
		"updating no such list":                  {&list{Name: "teams", Replace: repeats}, "not found. teams List not found"},
		"too many bytes": {
			&list{Name: "players", Add: new(strings.Repeat("x", sdkrules.MaxListBytes))},
			"the values of all lists would take 524291 bytes; the limit is 524288",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := after(t, &sidecarv1.Call{Change: &sidecarv1.Call_List{List: tc.change}}, func(s *sdkpb.GameServer_Status) string {
				return fmt.Sprint(s.GetLists()["players"].GetValues(), " of ", s.GetLists()["players"].GetCapacity())
			})
			if got != tc.want {
				t.Errorf("got  %.200s\nwant %s", got, tc.want)
			}
		})
	}
}

func TestMetadataIsBoundedInTotal(t *testing.T) {
	half := func(key string) *sidecarv1.Call {
		return &sidecarv1.Call{Change: &sidecarv1.Call_Annotation{Annotation: &sdkpb.KeyValue{Key: key, Value: strings.Repeat("x", sdkrules.MaxMetadataBytes/2)}}}
	}
	view, err := sample().After(half("a"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := view.After(half("a")); err != nil {
		t.Errorf("replacing a value counted it twice: %v", err)
	}
	if _, err := view.After(half("b")); err == nil {
		t.Error("a second value passed the limit unnoticed")
	}
}
