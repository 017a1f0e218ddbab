package sandbox

import (
	"time"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/proc"
	"github.com/regatta-dev/regatta/internal/wait"
)

// panicCode is the exit code that Go gives a panic or a fatal error.
const panicCode = 2

// A kubelet's defaults.
const (
	firstBackoff   = 10 * time.Second
	longestBackoff = 5 * time.Minute
	backoffReset   = 10 * time.Minute
)

// backoff spaces restarts as a kubelet does. The zero value restarts at once.
type backoff struct{ next time.Duration }

// after returns how long to wait after a run of the given length.
func (b *backoff) after(run time.Duration) time.Duration {
	if run >= backoffReset {
		b.next = 0
	}
	pause := b.next
	b.next = min(max(2*pause, firstBackoff), longestBackoff)
	return pause
}

// watch notes how a run ends, and replaces it if a kubelet would.
func (c *component) watch(run *proc.Group) {
	began := time.Now()
	exit := run.Wait()
	c.mu.Lock()
	if exit.Code == panicCode {
		c.panics++
	}
	unasked := c.group == run && !c.killed
	if unasked {
		c.lastExit = exit.String()
	}
	c.mu.Unlock()
	if unasked && c.restartsAlways {
		c.sup.log.Warn("restarting", "component", c.name, "because", exit.String())
		c.restart(run, time.Since(began))
	}
}

// restart returns once the ended run has a successor, or a fault holds the component down.
func (c *component) restart(ended *proc.Group, ran time.Duration) {
	ctx := c.sup.ctx
	for ; ; ran = 0 {
		c.mu.Lock()
		pause := c.backoff.after(ran)
		c.restartAt = time.Now().Add(pause)
		c.mu.Unlock()
		if !wait.Sleep(ctx, pause) {
			return
		}
		run, fresh, err := c.spawn(ctx, ended)
		if err != nil {
			c.sup.log.Error("restart failed", "component", c.name, "error", err)
			continue
		}
		if fresh {
			_ = c.await(ctx, run) // for its Service; a run that ends first has a watch of its own
		}
		return
	}
}
