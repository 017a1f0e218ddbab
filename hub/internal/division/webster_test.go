package division

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// oneByOne is the method as its definition gives it.
func oneByOne(total int64, claims []claim) []int64 {
	shares := make([]int64, len(claims))
	for i, c := range claims {
		shares[i] = c.least
		total -= c.least
	}
	for ; total > 0; total-- {
		best := -1
		for i, c := range claims {
			if shares[i] < c.most && (best < 0 || c.weight*(2*shares[best]+1) > claims[best].weight*(2*shares[i]+1)) {
				best = i
			}
		}
		if best < 0 {
			break
		}
		shares[best]++
	}
	return shares
}

func TestWebsterAgreesWithHandingOutOneByOne(t *testing.T) {
	claims := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) claim {
		least := rapid.Int64Range(0, 5).Draw(t, "least")
		return claim{weight: rapid.Int64Range(1, 10_000).Draw(t, "weight"), least: least, most: least + rapid.Int64Range(0, 300).Draw(t, "room")}
	}), 0, 8)
	rapid.Check(t, func(t *rapid.T) {
		total, claims := rapid.Int64Range(0, 600).Draw(t, "total"), claims.Draw(t, "claims")
		if got, want := webster(total, claims), oneByOne(total, claims); !slices.Equal(got, want) {
			t.Fatalf("webster = %v, want %v", got, want)
		}
	})
}

func TestWebsterAtTheLargestFiguresAPolicyAllows(t *testing.T) {
	const total = 1_000_000
	claims := []claim{{weight: 10_000, most: 10}, {weight: 9_999, most: total}, {weight: 1, most: total}}
	if got, want := webster(total, claims), oneByOne(total, claims); !slices.Equal(got, want) {
		t.Fatalf("webster = %v, want %v", got, want)
	}
}
