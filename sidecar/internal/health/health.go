// Package health decides, from a game's pings, when it is unhealthy.
package health

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/regatta-dev/regatta/internal/wait"
)

// Policy says how often a game must ping. The zero value checks nothing.
type Policy struct {
	InitialDelay time.Duration
	Period       time.Duration
	// Threshold is how many periods in a row may pass without a ping.
	Threshold int
}

// ParsePolicy reads "off", or "<initial delay>,<period>,<threshold>" with times in seconds.
func ParsePolicy(text string) (Policy, error) {
	if text == "" || text == "off" {
		return Policy{}, nil
	}
	malformed := fmt.Errorf(`health policy %q is neither "off" nor "<initial delay>,<period>,<threshold>"`, text)
	var numbers []int64
	for field := range strings.SplitSeq(text, ",") {
		n, err := strconv.ParseInt(field, 10, 32)
		if err != nil || n < 0 {
			return Policy{}, malformed
		}
		numbers = append(numbers, n)
	}
	if len(numbers) != 3 || numbers[1] == 0 || numbers[2] == 0 {
		return Policy{}, malformed
	}
	return Policy{
		InitialDelay: time.Duration(numbers[0]) * time.Second,
		Period:       time.Duration(numbers[1]) * time.Second,
		Threshold:    int(numbers[2]),
	}, nil
}

// Monitor watches one game's pings.
type Monitor struct {
	policy  Policy
	start   sync.Once
	started chan struct{} // closed once the game is known to run
	pinged  atomic.Bool   // in the current period
	failed  atomic.Bool   // for good: an Unhealthy server never recovers
}

// NewMonitor returns a monitor whose clock has not started.
func NewMonitor(policy Policy) *Monitor {
	return &Monitor{policy: policy, started: make(chan struct{})}
}

// Start starts the clock, unless it runs already.
func (m *Monitor) Start() { m.start.Do(func() { close(m.started) }) }

// Ping records a sign of life.
func (m *Monitor) Ping() { m.pinged.Store(true) }

// AwaitFailure returns true when the game has become unhealthy, and false if ctx ends first.
func (m *Monitor) AwaitFailure(ctx context.Context) bool {
	if m.policy == (Policy{}) {
		<-ctx.Done()
		return false
	}
	select {
	case <-ctx.Done():
		return false
	case <-m.started:
	}
	if !wait.Sleep(ctx, m.policy.InitialDelay) {
		return false
	}
	m.pinged.Store(false)
	// Sleeping anew each time means that a pause of the whole Pod costs one period at most.
	for silent := 0; silent < m.policy.Threshold; {
		if !wait.Sleep(ctx, m.policy.Period) {
			return false
		}
		silent++
		if m.pinged.Swap(false) {
			silent = 0
		}
	}
	m.failed.Store(true)
	return true
}

// Probes answers the kubelet: /healthz for the sidecar and /gshealthz for the
// game. Neither depends on the agent.
func (m *Monitor) Probes() http.Handler {
	mux := http.NewServeMux()
	ok := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }
	mux.HandleFunc("/healthz", ok)
	mux.HandleFunc("/gshealthz", func(w http.ResponseWriter, r *http.Request) {
		m.Start() // The kubelet probes only a container that runs.
		if m.failed.Load() {
			http.Error(w, "the game stopped its health pings", http.StatusInternalServerError)
			return
		}
		ok(w, r)
	})
	return mux
}
