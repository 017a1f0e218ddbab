package backlog

import (
	"hash/crc32"
	"slices"

	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// A Key is the hash of a request's or a player's id. A scan of keys rules nearly every
// match out of a search, and they take a fraction of the memory of a map of ids.
type Key uint32

// KeyOf returns the key of an id.
func KeyOf(id string) Key { return Key(crc32.ChecksumIEEE([]byte(id))) }

// KeysOf returns the keys of some ids.
func KeysOf(ids []string) []Key {
	keys := make([]Key, len(ids))
	for i, id := range ids {
		keys[i] = KeyOf(id)
	}
	return keys
}

// KeysOfMatch returns the keys of the requests and the players by which a match is found. It may be nil.
func KeysOfMatch(m *hubv1.Match) []Key {
	return KeysOf(slices.Concat(match.RequestIDs(m), match.PlayerIDs(m)))
}
