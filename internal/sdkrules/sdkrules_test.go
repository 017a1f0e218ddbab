package sdkrules

import (
	"math"
	"math/big"
	"slices"
	"testing"

	"pgregory.net/rapid"

	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

func TestACounterStaysInBoundsAndSaysWhenItStopped(t *testing.T) {
	size := rapid.OneOf(rapid.Int64Range(0, 5), rapid.Just[int64](math.MaxInt64))
	rapid.Check(t, func(t *rapid.T) {
		before := Counter{Count: size.Draw(t, "count"), Capacity: size.Draw(t, "capacity")}
		change := &sidecarv1.CounterChange{Capacity: rapid.Ptr(size, true).Draw(t, "resize"), Difference: rapid.Int64().Draw(t, "add")}
		got, exact := before.Apply(change)

		asked := new(big.Int).Add(big.NewInt(min(before.Count, got.Capacity)), big.NewInt(change.GetDifference()))
		if got.Count < 0 || got.Count > got.Capacity || exact != (asked.Cmp(big.NewInt(got.Count)) == 0) {
			t.Fatalf("got %+v and exact = %t, when %v was asked for", got, exact, asked)
		}
	})
}

func TestAListStaysDistinctAndInBoundsAndLeavesItsOriginalAlone(t *testing.T) {
	values := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "d"}), 0, 6)
	rapid.Check(t, func(t *rapid.T) {
		original := List{Capacity: 4}.Add(values.Draw(t, "first")...)
		want := slices.Clone(original.Values)
		got := original.Resize(rapid.Int64Range(0, 4).Draw(t, "capacity")).Add(values.Draw(t, "add")...).Remove(values.Draw(t, "remove")...)

		distinct := slices.Compact(slices.Sorted(slices.Values(got.Values)))
		if len(distinct) != len(got.Values) || int64(len(got.Values)) > got.Capacity || !slices.Equal(original.Values, want) {
			t.Fatalf("got %+v, and the original went from %v to %v", got, want, original.Values)
		}
	})
}
