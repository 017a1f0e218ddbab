// Command regatta-server is the program of the image "regatta", in which it has that name.
// It is regatta without the sandbox and the benchmark, which download programs and kill processes.
package main

import (
	_ "time/tzdata" // schedules name time zones, and the image carries none

	"github.com/spf13/cobra"

	"github.com/regatta-dev/regatta/agent"
	"github.com/regatta-dev/regatta/hub"
	"github.com/regatta-dev/regatta/internal/cli"
)

func main() { cli.Main(newRoot()) }

func newRoot() *cobra.Command { return cli.Root(hub.Commands(), agent.Commands()) }
