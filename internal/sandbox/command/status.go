package command

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/regatta-dev/regatta/internal/cli"
	"github.com/regatta-dev/regatta/internal/sandbox"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "List the sandbox's components, and fail if one has crashed",
	}
	format := cli.AddOutputFlag(cmd)
	return onSandbox(cmd, func(box *sandbox.Sandbox, _ []string) error {
		status, err := box.Status(cmd.Context())
		if err != nil {
			return err
		}
		if *format != cli.FormatTable {
			err = cli.PrintData(cmd.OutOrStdout(), *format, status)
		} else {
			err = printComponents(cmd.OutOrStdout(), status.Components)
		}
		for _, c := range status.Components {
			if c.State == sandbox.Crashed {
				err = errors.Join(err, fmt.Errorf("%s %s\n  to see why:     %s\n  to start again: %s",
					c.Name, c.Detail, box.CommandLine("logs "+c.Name), box.CommandLine("start "+c.Name)))
			}
		}
		return err
	})
}

func printComponents(w io.Writer, components []sandbox.Component) error {
	columns := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(columns, "NAME\tSTATE\tPID\tDETAIL")
	for _, c := range components {
		state, pid := c.State, "-"
		if c.PID != 0 {
			pid = strconv.Itoa(c.PID)
		}
		if c.Cut {
			state += ", cut"
		}
		var details []string
		if c.Delay != (sandbox.Delay{}) {
			state += ", delayed"
			details = append(details, "("+c.Delay.String()+")")
		}
		for _, purpose := range slices.Sorted(maps.Keys(c.Addresses)) {
			details = append(details, purpose+"="+c.Addresses[purpose])
		}
		if c.Restarts > 0 {
			details = append(details, fmt.Sprint("restarts: ", c.Restarts))
		}
		if c.Panics > 0 {
			details = append(details, fmt.Sprint("panics: ", c.Panics))
		}
		if c.LastExit != "" && c.State != sandbox.Crashed {
			details = append(details, "(last "+c.LastExit+")")
		}
		fmt.Fprintf(columns, "%s\t%s\t%s\t%s\n", c.Name, state, pid, strings.TrimSpace(strings.Join(append(details, c.Detail), " ")))
	}
	return columns.Flush()
}
