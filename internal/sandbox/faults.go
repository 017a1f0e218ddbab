package sandbox

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

// gracePeriod is Kubernetes's default.
const gracePeriod = 30 * time.Second

// inflictOn does the same to a component, or to all replicas of a set at once.
func (s *supervisor) inflictOn(ctx context.Context, fault Fault, components []*component) error {
	// Whether a member of etcd can start depends on the others.
	switch isEtcd := components[0].set == etcdName; {
	case isEtcd && fault == Start:
		return s.hubs.etcd.start(ctx, components)
	case isEtcd && fault == Wipe:
		return s.hubs.etcd.wipe(components)
	}
	var group errgroup.Group
	for _, c := range components {
		group.Go(func() error { return c.inflict(ctx, fault) })
	}
	return group.Wait()
}

func (c *component) inflict(ctx context.Context, fault Fault) error {
	switch fault {
	case Kill:
		c.kill()
		return nil
	case Stop:
		c.stop(ctx)
		return nil
	case Wipe:
		return fmt.Errorf("%s has no data to wipe: only etcd has", c.name)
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
