package uplink

import "time"

// Reconnection starts quickly, and its ceiling is low enough that every agent
// is back within seconds of the hub.
const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 3 * time.Second
)

// backoff paces the connections to a hub's addresses. It pauses only between
// rounds of them: that one replica is gone says nothing about the next.
type backoff struct{ hubs, failures int }

// next counts a failure, and returns the pause after it. random is from 0 to 1.
func (b *backoff) next(random float64) time.Duration {
	if b.failures++; b.failures%b.hubs != 0 {
		return 0
	}
	rounds := min(b.failures/b.hubs, 8)
	longest := min(firstRetry<<(rounds-1), lastRetry)
	return longest/2 + time.Duration(random*float64(longest/2))
}
