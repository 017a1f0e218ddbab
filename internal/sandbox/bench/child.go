package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// child is this program, run again as a server.
type child struct {
	listening

	process *os.Process
	ended   chan struct{}
}

// listening is the line of its log in which a server says where it is.
type listening struct {
	Address     string `json:"address"`
	HTTPAddress string `json:"httpAddress"`
}

// startChild returns once the server is listening. Its log is NAME.log in the scenario's folder.
func (r *run) startChild(ctx context.Context, name string, args ...string) (*child, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program: %w", err)
	}
	log, err := os.Create(filepath.Join(r.dir, name+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr, cmd.SysProcAttr = log, dieWithParent()
	// The user's settings could point it at a real etcd, or at real replicas.
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "REGATTA_") })
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	c := &child{process: cmd.Process, ended: make(chan struct{})}
	go func() {
		defer close(c.ended)
		_ = cmd.Wait() // it is always killed
	}()
	for patience := time.After(2 * time.Minute); !c.readAddresses(log.Name()); {
		select {
		case <-c.ended:
			return nil, fmt.Errorf("%s ended before it was listening: %s", name, cmd.ProcessState)
		case <-patience:
			c.kill()
			return nil, fmt.Errorf("gave up waiting for %s to listen", name)
		case <-time.After(10 * time.Millisecond):
		}
	}
	return c, nil
}

func (c *child) readAddresses(log string) bool {
	text, _ := os.ReadFile(log) // the next look may do better
	for line := range strings.Lines(string(text)) {
		if json.Unmarshal([]byte(line), &c.listening) == nil && c.Address != "" {
			return true
		}
	}
	return false
}

func (c *child) kill() {
	_ = c.process.Kill() // fails only if it has ended
	<-c.ended
}
