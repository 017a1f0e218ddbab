package allocation_test

import (
	"flag"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
)

func TestACounterTakesExactlyWhatFits(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	s.add("rooms", 1, devServer(`counters: {rooms: {capacity: 1000}}`))
	const addRoom = `
selectors: [{gameServerState: Allocated, counters: {rooms: {minAvailable: 1}}}, {counters: {rooms: {minAvailable: 1}}}]
counters: {rooms: {action: Increment, amount: 1}}`

	var callers errgroup.Group
	callers.SetLimit(5)
	var refused atomic.Int32
	for range 1001 {
		callers.Go(func() error {
			_, err := s.call(t.Context(), addRoom)
			if reasonOf(err) == "NO_CAPACITY" {
				refused.Add(1)
				return nil
			}
			return err
		})
	}
	must(t, callers.Wait())
	if count := s.server("rooms-0").Status.Counters["rooms"].Count; count != 1000 || refused.Load() != 1 {
		t.Errorf("the counter reads %d and %d were refused, want 1000 and 1", count, refused.Load())
	}
}

var slowSeats = flag.Int("slow-seats", 10, "seats on each of the two servers that fill at five players a second; 300 takes two minutes")

func TestPlayersFillAsFewServersAsPossible(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		seats, players int
		apart          time.Duration
		want           []int
	}{
		"thirty at once":     {seats: 10, players: 30, want: []int{10, 10, 10}},
		"a hundred a second": {seats: 300, players: 600, apart: 10 * time.Millisecond, want: []int{300, 300}},
		"five a second":      {seats: *slowSeats, players: 2 * *slowSeats, apart: 200 * time.Millisecond, want: []int{*slowSeats, *slowSeats}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStudio(t)
			gs := podServer()
			gs.Spec.Lists = map[string]agonesv1.ListStatus{"players": {Capacity: int64(tc.seats)}}
			s.add("arena", 6, gs)

			var players errgroup.Group
			for i := range tc.players {
				players.Go(func() error { return s.join(fmt.Sprint("player-", i)) })
				time.Sleep(tc.apart)
			}
			must(t, players.Wait())

			var got []int
			for _, gs := range s.inState(agonesv1.StateAllocated) {
				got = append(got, len(gs.Status.Lists["players"].Values))
			}
			if !slices.Equal(got, tc.want) {
				t.Errorf("the Allocated servers hold %v players, want %v", got, tc.want)
			}
		})
	}
}

func (s *studio) join(player string) error {
	gsa, err := s.create(`
spec:
  selectors: [{gameServerState: Allocated, lists: {players: {minAvailable: 1}}}, {}]
  lists: {players: {addValues: [` + player + `]}}`)
	if err == nil && (gsa.Status.State != allocationv1.Allocated || !slices.Contains(gsa.Status.Lists["players"].Values, player)) {
		return fmt.Errorf("%s has no seat: %+v", player, gsa.Status)
	}
	return err
}
