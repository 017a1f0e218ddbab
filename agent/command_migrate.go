package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/regatta-dev/regatta/agent/internal/takeover"
	"github.com/regatta-dev/regatta/internal/cli"
)

func newMigrateCommand() *cobra.Command {
	cmd := cli.AsGroup(&cobra.Command{Use: "migrate", Short: "Move a cluster from Agones to Regatta"})
	cmd.AddCommand(newMigrateCheckCommand())
	return cmd
}

func newMigrateCheckCommand() *cobra.Command {
	rules, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{Timeout: "1m"}
	cmd := &cobra.Command{
		Use:   "check",
		Short: "List what stands between a cluster and the agent",
		Long: `List what stands between a cluster that Agones has run and the agent, and every object
that will behave differently, each with its remedy. It changes nothing, and exits with 1 while anything blocks the move.`,
		Example: "  regatta migrate check --context eu",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().StringVar(&rules.ExplicitPath, "kubeconfig", "", "kubeconfig `file` (default: as kubectl)")
	cmd.Flags().StringVar(&overrides.CurrentContext, "context", "", "context of the kubeconfig")
	format := cli.AddOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		kube, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
		if err != nil {
			return fmt.Errorf("read the kubeconfig: %w", err)
		}
		findings, err := checkTakeover(cmd.Context(), kube)
		if err != nil {
			return err
		}
		if err := printFindings(cmd.OutOrStdout(), *format, findings); err != nil {
			return err
		}
		if slices.ContainsFunc(findings, func(f takeover.Finding) bool { return f.Blocking }) {
			return errors.New("the cluster is not ready for the agent")
		}
		return nil
	}
	return cmd
}

func printFindings(w io.Writer, format cli.Format, findings []takeover.Finding) error {
	if format != cli.FormatTable {
		return cli.PrintData(w, format, map[string][]takeover.Finding{"findings": append([]takeover.Finding{}, findings...)})
	}
	for _, finding := range findings {
		kind := "note"
		if finding.Blocking {
			kind = "BLOCKS"
		}
		fmt.Fprintf(w, "%-7s %s\n", kind, cli.Printable(finding.Problem))
		for _, object := range finding.Objects {
			fmt.Fprintf(w, "          %s\n", cli.Printable(object))
		}
		fmt.Fprintf(w, "        %s\n", cli.Printable(finding.Remedy))
	}
	if len(findings) == 0 {
		fmt.Fprintln(w, "Nothing stands in the way.")
	}
	return nil
}

// checkTakeover reads a cluster, and returns its findings in the order in which to deal with them.
func checkTakeover(ctx context.Context, kube *rest.Config) ([]takeover.Finding, error) {
	reader, err := client.New(kube, client.Options{Scheme: newScheme()})
	if err != nil {
		return nil, fmt.Errorf("make a client for the cluster: %w", err)
	}
	snapshot, err := takeover.Read(ctx, reader)
	if err != nil {
		return nil, err
	}
	return snapshot.Findings(), nil
}
