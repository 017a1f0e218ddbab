package driver

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"pgregory.net/rapid"

	"github.com/regatta-dev/regatta/internal/alloc"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

func TestAPlayerArrivesAsIfProtobufHadEncodedIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		player := alloc.Player{
			ID:        rapid.String().Draw(t, "id"),
			Latencies: rapid.MapOf(rapid.StringN(0, 200, -1), rapid.Make[time.Duration]()).Draw(t, "latencies"),
		}
		want := &hubv1.Player{Id: player.ID, Latencies: map[string]*durationpb.Duration{}}
		for region, latency := range player.Latencies {
			want.Latencies[region] = durationpb.New(latency)
		}
		got := &hubv1.Player{}
		sent, err := proto.Marshal(proto.CloneOf(playersToProto([]alloc.Player{player})[0])) // as when a call follows its cluster
		if err == nil {
			err = proto.Unmarshal(sent, got)
		}
		if err != nil || !proto.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}

func playersIn(regions, count int) []alloc.Player {
	players := make([]alloc.Player, count)
	for i := range players {
		players[i] = alloc.Player{ID: fmt.Sprint("player-", i), Latencies: map[string]time.Duration{}}
		for region := range regions {
			players[i].Latencies[fmt.Sprint("region-", region)] = 20 * time.Millisecond
		}
	}
	return players
}

func TestACrowdKeepsItsIDsAndLosesItsLaterLatencies(t *testing.T) {
	sent := playersToProto(playersIn(100, 1000))
	if size := proto.Size(&uplinkv1.Call_Allocate{Players: sent}); len(sent) != 1000 || size < maxPlayerBytes || size > 2*maxPlayerBytes {
		t.Errorf("%d players are sent in %d bytes", len(sent), size)
	}
}

func BenchmarkSendingTenPlayersInTwentyRegions(b *testing.B) {
	players := playersIn(20, 10)
	for b.Loop() {
		if _, err := proto.Marshal(&uplinkv1.Call_Allocate{Players: playersToProto(players)}); err != nil {
			b.Fatal(err)
		}
	}
}
