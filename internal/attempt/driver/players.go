package driver

import (
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/regatta-dev/regatta/internal/alloc"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// The numbers of the fields that are encoded here.
const (
	playerLatencies                protowire.Number = 2
	entryKey, entryValue           protowire.Number = 1, 2
	durationSeconds, durationNanos protowire.Number = 1, 2
)

// playersToProto returns players whose latencies are already encoded, and so can be read only at the other end
// of the link. Protobuf encodes a map of messages by reflection, which for ten players in twenty regions would
// cost more than half as much as a whole allocation without them.
func playersToProto(players []alloc.Player) []*hubv1.Player {
	const usualEntryBytes = 32
	converted := make([]*hubv1.Player, len(players))
	for i, player := range players {
		encoded := make([]byte, 0, usualEntryBytes*len(player.Latencies))
		for region, latency := range player.Latencies {
			encoded = appendLatency(encoded, region, latency)
		}
		converted[i] = &hubv1.Player{Id: player.ID}
		converted[i].ProtoReflect().SetUnknown(encoded)
	}
	return converted
}

func appendLatency(encoded []byte, region string, latency time.Duration) []byte {
	value := protowire.AppendVarint(protowire.AppendTag(make([]byte, 0, 32), durationSeconds, protowire.VarintType), uint64(latency/time.Second))
	value = protowire.AppendVarint(protowire.AppendTag(value, durationNanos, protowire.VarintType), uint64(latency%time.Second))
	entry := protowire.AppendString(protowire.AppendTag(make([]byte, 0, 64), entryKey, protowire.BytesType), region)
	entry = protowire.AppendBytes(protowire.AppendTag(entry, entryValue, protowire.BytesType), value)
	return protowire.AppendBytes(protowire.AppendTag(encoded, playerLatencies, protowire.BytesType), entry)
}
