package command

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/regatta-dev/regatta/internal/sandbox"
)

// newFaultCommand inflicts a fault on a component, and then says that it is done, such as "killed".
func newFaultCommand(fault sandbox.Fault, done, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use:               string(fault) + " NAME",
		Short:             short,
		Long:              short + ".\n\nNAME is one that 'regatta sandbox status' lists, such as hub-1, etcd, agent-eu or node-eu-1.\nWith several members or replicas, etcd and agent-eu name all of them.",
		Args:              oneComponent,
		ValidArgsFunction: completeComponent,
	}
	return onSandbox(cmd, func(box *sandbox.Sandbox, args []string) error {
		if err := box.Inflict(cmd.Context(), fault, args[0]); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s is %s.\n", args[0], done)
		return nil
	})
}

func oneComponent(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one of the components that 'regatta sandbox status' lists: %s NAME", cmd.CommandPath())
	}
	return nil
}

func newDelayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delay NAME DURATION",
		Short: "Slow the links of a hub, an agent or etcd by so much each way; 0 undoes it",
		Long: `Slow the links of a hub, an agent or etcd by so much each way. 0 undoes it.

Single segments can be made late, as a lost packet makes them. What follows a
late segment waits for it. Each delay replaces the one before.`,
		Example: `  regatta sandbox delay agent-ap 150ms
  regatta sandbox delay agent-ap 150ms --late-one-in 100
  regatta sandbox delay agent-ap 150ms --late-next out
  regatta sandbox delay agent-ap 0`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return fmt.Errorf("name a component and a duration: %s agent-eu 150ms", cmd.CommandPath())
			}
			return nil
		},
		ValidArgsFunction: completeComponent,
	}
	var delay sandbox.Delay
	flags := cmd.Flags()
	flags.IntVar(&delay.LateOneIn, "late-one-in", 0, "make one segment in `N` late, at random")
	lateNext := flags.StringSlice("late-next", nil, "make the next segment in this `direction` late: in, out, or in,out")
	flags.DurationVar(&delay.LateBy, "late-by", 0,
		"how much longer a late segment takes (default: the round trip and 200ms, as for a retransmission)")
	return onSandbox(cmd, func(box *sandbox.Sandbox, args []string) (err error) {
		if delay.EachWay, err = time.ParseDuration(args[1]); err != nil {
			return fmt.Errorf("the delay is %q: give a duration such as 150ms, or 0 for none", args[1])
		}
		for _, direction := range *lateNext {
			switch direction {
			case "in":
				delay.LateNextIn = true
			case "out":
				delay.LateNextOut = true
			default:
				return fmt.Errorf("--late-next is %q: give in, out, or in,out", direction)
			}
		}
		if err := box.SetDelay(cmd.Context(), args[0], delay); err != nil {
			return err
		}
		if delay == (sandbox.Delay{}) {
			fmt.Fprintf(cmd.OutOrStdout(), "%s has no delay.\n", args[0])
		} else {
			fmt.Fprintf(cmd.OutOrStdout(), "%s is delayed: %s.\n", args[0], delay)
		}
		return nil
	})
}
