package activity_test

import (
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/regatta-dev/regatta/hub/internal/activity"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func allocatedIn(namespace string) activity.Request {
	return activity.Request{Namespace: namespace, Result: "ALLOCATED", Took: 20 * time.Millisecond}
}

func TestARequestMovesBackThroughTheChartAndLeavesIt(t *testing.T) {
	for name, tc := range map[string]struct {
		later      time.Duration
		point      int
		lastMinute int32
	}{
		"at first it is in the last point":       {later: 0, point: 59, lastMinute: 1},
		"it is of the last minute for 55 s more": {later: 55 * time.Second, point: 48, lastMinute: 1},
		"then it is only in the chart":           {later: time.Minute, point: 47},
		"after five minutes it is gone":          {later: 5 * time.Minute, point: -1},
	} {
		t.Run(name, func(t *testing.T) {
			var r activity.Recorder
			r.Record(noon, allocatedIn("games"))
			chart, point := r.Read(nil).Chart(noon.Add(tc.later)), -1
			for i, period := range chart.GetPoints() {
				if period.GetAllocated() > 0 {
					point = i
				}
			}
			if got := chart.GetLastMinute().GetAllocated(); point != tc.point || got != tc.lastMinute {
				t.Errorf("in point %d, and %d in the last minute; want %d and %d", point, got, tc.point, tc.lastMinute)
			}
		})
	}
}

func TestTheRecorderKeepsFiveMinutesHoweverLongItRuns(t *testing.T) {
	var r activity.Recorder
	for second := range 3600 {
		r.Record(noon.Add(time.Duration(second)*time.Second), allocatedIn("games"))
	}
	read := r.Read(nil)
	if got := read.Chart(noon.Add(3599 * time.Second)).GetLastMinute().GetAllocated(); len(read) != 60 || got != 60 {
		t.Errorf("%d steps, and %d allocations in the last minute; want 60 of each", len(read), got)
	}
}

func TestAReaderSeesOnlyItsNamespaces(t *testing.T) {
	var r activity.Recorder
	r.Record(noon, allocatedIn("games"))
	r.Record(noon, allocatedIn("other"))
	r.Record(noon, activity.Request{Namespace: "games", Result: "NO_CAPACITY"})
	r.Record(noon, activity.Request{Result: "INVALID"})

	some := r.Read([]string{"games"}).Chart(noon)
	if some.GetLastMinute().GetAllocated() != 1 || !maps.Equal(some.GetFailures(), map[string]int32{"NO_CAPACITY": 1}) {
		t.Errorf("a reader of one namespace got %v and %v", some.GetLastMinute(), some.GetFailures())
	}
	if all := r.Read(nil).Chart(noon).GetLastMinute(); all.GetAllocated() != 2 || all.GetFailed() != 2 {
		t.Errorf("a reader of all got %v", all)
	}
}

func TestPercentilesOverReplicasAreWithinFivePercent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		micros := rapid.SliceOfN(rapid.Int64Range(1, time.Hour.Microseconds()), 1, 300).Draw(t, "microseconds")
		var replicas [3]activity.Recorder
		for i, took := range micros {
			replicas[i%3].Record(noon, activity.Request{Result: "ALLOCATED", Took: time.Duration(took) * time.Microsecond})
		}
		all := activity.Steps{}
		for i := range replicas {
			all.Add(replicas[i].Read(nil))
		}
		minute := all.Chart(noon).GetLastMinute()
		slices.Sort(micros)
		for share, got := range map[float64]float32{0.5: minute.GetP50Ms(), 0.99: minute.GetP99Ms()} {
			want := float64(micros[int(math.Ceil(share*float64(len(micros))))-1]) / 1000
			if math.Abs(float64(got)-want) > 0.05*want {
				t.Fatalf("quantile %v is %v ms, want %v ms", share, got, want)
			}
		}
	})
}
