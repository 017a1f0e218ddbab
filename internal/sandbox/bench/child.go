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

	"github.com/regatta-dev/regatta/internal/sandbox/internal/proc"
)

// child is this program, run again as a server.
type child struct {
	listening

	process *proc.Group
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
	log := filepath.Join(r.dir, name+".log")
	if err := os.RemoveAll(log); err != nil { // an earlier child of this name left its address there
		return nil, err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	// The user's settings could point it at a real etcd, or at real replicas.
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "REGATTA_") })
	group, err := proc.Start(cmd, log)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	c := &child{process: group}
	for timeout := time.After(2 * time.Minute); !c.readAddresses(log); {
		select {
		case <-group.Done():
			return nil, fmt.Errorf("%s %s before it was listening", name, group.Wait())
		case <-timeout:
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
	c.process.Kill()
	c.process.Wait()
}
