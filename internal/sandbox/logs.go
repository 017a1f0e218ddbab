package sandbox

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/logs"
)

// Log is the output of a component or a container.
type Log struct {
	Name string // a component's, or CLUSTER/NAMESPACE/POD/CONTAINER
	file string
}

// Logs finds logs, also after Down. The name is a component's, or a run of
// whole parts of CLUSTER/NAMESPACE/POD/CONTAINER. No name means the hubs and agents.
func (s *Sandbox) Logs(name string) ([]Log, error) {
	var found []Log
	var components []string
	err := fs.WalkDir(os.DirFS(s.path(logDir)), ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil && file == "." {
			return fmt.Errorf("no sandbox has run in %s: start one with: %s", s.dir, s.CommandLine("up"))
		} else if err != nil || entry.IsDir() {
			return nil //nolint:nilerr // an ended Pod's folder may be removed at any time
		}
		candidate, isPod := strings.CutPrefix(strings.TrimSuffix(file, path.Ext(file)), podLogDir+"/")
		if !isPod {
			components = append(components, candidate)
		}
		if matchesLog(candidate, isPod, name) {
			found = append(found, Log{Name: candidate, file: s.path(logDir, file)})
		}
		return nil
	})
	if err == nil && len(found) == 0 {
		slices.Sort(components)
		err = fmt.Errorf("no log is called %q: name a Pod on a process node, or one of %s", name, strings.Join(components, ", "))
	}
	return found, err
}

func matchesLog(candidate string, isPod bool, name string) bool {
	if name == "" {
		return !isPod && (strings.HasPrefix(candidate, "hub-") || strings.HasPrefix(candidate, "agent-"))
	}
	if name == etcdName && !isPod {
		return strings.HasPrefix(candidate, etcdName)
	}
	return strings.Contains("/"+candidate+"/", "/"+name+"/")
}

// Copy writes the log's last lines to w, or all if tail is negative. With
// follow it goes on until ctx ends.
func (l Log) Copy(ctx context.Context, w io.Writer, tail int, follow bool) error {
	return logs.Copy(ctx, w, l.file, tail, follow)
}
