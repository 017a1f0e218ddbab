package faults_test

import (
	"hash/fnv"
	"math/rand/v2"
	"time"
)

// dice are one goroutine's randomness. Those for a purpose depend only on it
// and on the seed, so a seed repeats each choice however the goroutines interleave.
type dice struct{ *rand.Rand }

func newDice(seed uint64, purpose string) dice {
	hash := fnv.New64a()
	hash.Write([]byte(purpose))
	return dice{rand.New(rand.NewPCG(seed, hash.Sum64()))}
}

func (d dice) percent(chance int) bool { return d.IntN(100) < chance }

func (d dice) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(d.Int64N(int64(most-least)))).Round(time.Millisecond)
}

func (d dice) oneOf(choices []string) string { return choices[d.IntN(len(choices))] }
