package driver

import (
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/regatta-dev/regatta/internal/alloc"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// maxPlayerBytes is where the players' ids stop, and where their latencies do. A match's
// record holds far less, so the agent loses nothing by it, and still marks the record truncated.
const maxPlayerBytes = 64 << 10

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
	converted := make([]*hubv1.Player, 0, len(players))
	idBytes, latencyBytes := 0, 0
	for _, player := range players {
		if idBytes > maxPlayerBytes {
			break
		}
		next := &hubv1.Player{Id: player.ID}
		if latencyBytes <= maxPlayerBytes {
			encoded := make([]byte, 0, usualEntryBytes*len(player.Latencies))
			for region, latency := range player.Latencies {
				encoded = appendLatency(encoded, region, latency)
			}
			next.ProtoReflect().SetUnknown(encoded)
			latencyBytes += len(encoded)
		}
		converted, idBytes = append(converted, next), idBytes+len(player.ID)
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
