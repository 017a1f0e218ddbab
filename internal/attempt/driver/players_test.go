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

func BenchmarkSendingTenPlayersInTwentyRegions(b *testing.B) {
	players := make([]alloc.Player, 10)
	for i := range players {
		players[i] = alloc.Player{ID: fmt.Sprint("player-", i), Latencies: map[string]time.Duration{}}
		for region := range 20 {
			players[i].Latencies[fmt.Sprint("region-", region)] = 20 * time.Millisecond
		}
	}
	for b.Loop() {
		if _, err := proto.Marshal(&uplinkv1.Call_Allocate{Players: playersToProto(players)}); err != nil {
			b.Fatal(err)
		}
	}
}
