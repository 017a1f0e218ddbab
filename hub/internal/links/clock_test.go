package links

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestADeadlineIsNeverLateOnTheAgentsClock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		upTo := func(name string, limit time.Duration) time.Duration {
			return time.Duration(rapid.Int64Range(0, int64(limit)).Draw(t, name))
		}
		start, origin := time.Unix(1e9, 0), upTo("origin", time.Hour)
		rate := 1 + rapid.Float64Range(-0.9, 0.9).Draw(t, "drift")/maxDrift
		agentAt := func(at time.Time) time.Duration { return origin + time.Duration(float64(at.Sub(start))*rate) }

		var clock agentClock
		sent, arrived := start, start
		for range rapid.IntRange(1, 20).Draw(t, "messages") {
			sent = sent.Add(upTo("gap", time.Second))
			if due := sent.Add(upTo("delay", 5*time.Second)); due.After(arrived) {
				arrived = due
			}
			clock.observe(agentAt(sent), arrived)
		}
		deadline := arrived.Add(upTo("timeout", 30*time.Second))
		if told, truth := clock.at(deadline), agentAt(deadline); told > truth+time.Microsecond {
			t.Fatalf("the agent is told %v, and its clock reads %v at the deadline", told, truth)
		}
	})
}

func TestOneSlowMessageDoesNotShortenDeadlines(t *testing.T) {
	var clock agentClock
	start := time.Unix(1e9, 0)
	clock.observe(0, start)
	clock.observe(time.Second, start.Add(3*time.Second))
	if got := clock.at(start.Add(4 * time.Second)); got < 3990*time.Millisecond {
		t.Errorf("4s reads as %v", got)
	}
}
