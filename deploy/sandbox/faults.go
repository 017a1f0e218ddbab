package sandbox

import (
	"context"
	"fmt"
	"os"
	"time"
)

// gracePeriod is Kubernetes's default.
const gracePeriod = 30 * time.Second

func (c *component) inflict(ctx context.Context, fault Fault) error {
	switch fault {
	case Kill:
		c.kill()
		return nil
	case Stop:
		c.stop(ctx)
		return nil
	case Wipe:
		return c.wipe()
	case Start:
		return c.start(ctx)
	case Pause, Resume:
		return c.setPaused(fault == Pause)
	case Cut, Heal:
		if c.end == nil {
			return fmt.Errorf("%s has no link to a hub, so there is none to %s: use kill and start", c.name, fault)
		}
		c.end.Set(fault == Cut)
		return nil
	}
	return fmt.Errorf("there is no fault called %q", fault)
}

func (c *component) kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.killed = true; c.group != nil {
		c.group.Kill()
		c.group.Wait()
	}
}

// stop ends the component as a kubelet would.
func (c *component) stop(ctx context.Context) {
	c.mu.Lock()
	group := c.group
	c.killed = true
	c.freeze(false)
	c.mu.Unlock()
	if group == nil {
		return
	}
	group.Terminate()
	ctx, cancel := context.WithTimeout(ctx, gracePeriod)
	defer cancel()
	defer context.AfterFunc(ctx, group.Kill)()
	group.Wait()
}

func (c *component) wipe() error {
	if c.data == "" {
		return fmt.Errorf("%s has no data to wipe: only etcd has", c.name)
	}
	c.kill()
	return os.RemoveAll(c.data)
}

func (c *component) setPaused(paused bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if paused && !c.isRunning() {
		return fmt.Errorf("%s is not running: start it first", c.name)
	}
	c.freeze(paused)
	return nil
}

// freeze is called with mu held.
func (c *component) freeze(frozen bool) {
	if c.isRunning() && c.paused != frozen {
		c.group.Freeze(frozen)
		c.paused = frozen
	}
}
