// Command regatta is the hub, the agent, the sandbox and their command line.
package main

import (
	_ "time/tzdata" // schedules name time zones, and some systems carry none

	"github.com/spf13/cobra"

	"github.com/regatta-dev/regatta/agent"
	"github.com/regatta-dev/regatta/hub"
	"github.com/regatta-dev/regatta/internal/cli"
	"github.com/regatta-dev/regatta/internal/sandbox/bench"
	sandbox "github.com/regatta-dev/regatta/internal/sandbox/command"
)

func main() { cli.Main(newRoot()) }

func newRoot() *cobra.Command {
	root := cli.Root(hub.Commands(), agent.Commands(), []*cobra.Command{sandbox.New(), bench.Command()})
	root.Long = `Regatta runs dedicated game servers on many Kubernetes clusters as one pool.

To try it on this machine:

  regatta sandbox up
  eval "$(regatta sandbox env)"
  regatta get clusters`
	return root
}
