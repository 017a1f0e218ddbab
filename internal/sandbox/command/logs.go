package command

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/regatta-dev/regatta/internal/cli"
	"github.com/regatta-dev/regatta/internal/sandbox"
)

func newLogsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs [NAME]",
		Short: "Print the output of a component or a game",
		Long: `Print the output of a component or a game. Logs stay until the next 'up'.

NAME is a component that 'regatta sandbox status' lists, a GameServer's or Pod's
name, or more of CLUSTER/NAMESPACE/POD/CONTAINER. Without it, the hubs and agents.`,
		Example: `  regatta sandbox logs agent-eu --tail 20
  regatta sandbox logs arena-7c9d4-x2kqp/game -f`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeComponent,
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "keep printing as the logs grow")
	tail := cmd.Flags().Int("tail", -1, "how many `lines` from the end of each log; -1 for all")
	return onSandbox(cmd, func(box *sandbox.Sandbox, args []string) error {
		logs, err := box.Logs(strings.Join(args, ""))
		if err != nil {
			return err
		}
		var copies errgroup.Group
		if !*follow {
			copies.SetLimit(1) // one after another
		}
		var printing sync.Mutex
		for _, log := range logs {
			lines := &logPrinter{to: cmd.OutOrStdout(), printing: &printing}
			if len(logs) > 1 {
				lines.prefix = "[" + log.Name + "] "
			}
			copies.Go(func() error { return errors.Join(log.Copy(cmd.Context(), lines, *tail, *follow), lines.flush()) })
		}
		return copies.Wait()
	})
}

// logPrinter prints whole lines, and none of a game's control characters.
type logPrinter struct {
	to       io.Writer
	printing *sync.Mutex // shared by all that write to the same place
	prefix   string
	line     []byte
}

func (p *logPrinter) Write(data []byte) (int, error) {
	const longestLine = 1 << 20
	for part := range bytes.Lines(data) {
		if p.line = append(p.line, part...); bytes.HasSuffix(part, []byte("\n")) || len(p.line) > longestLine {
			if err := p.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(data), nil
}

func (p *logPrinter) flush() error {
	if len(p.line) == 0 {
		return nil
	}
	text := cli.PrintableLines(string(p.line))[0] // it is one line, and not empty
	p.line = p.line[:0]
	p.printing.Lock()
	defer p.printing.Unlock()
	_, err := fmt.Fprintln(p.to, p.prefix+text)
	return err
}
