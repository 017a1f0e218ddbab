package operate

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
	"github.com/regatta-dev/regatta/internal/cli"
	"github.com/regatta-dev/regatta/policies"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func newApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply -f FILE|DIR|-",
		Short: "Create or replace policies",
		Long: `Create or replace the Clusters, GlobalFleets and AllocationRoutes in YAML or JSON files.

An apply is all or nothing. It returns once the hub has stored the policies; follow
them with 'regatta get globalfleets' or 'regatta rollout status NAME --wait'.`,
		Example: "  regatta apply -f arena.yaml\n  regatta apply -f games/",
		Args:    noFileArguments,
	}
	hubclient.AddFlags(cmd)
	paths, out := addFilesFlag(cmd), cli.AddOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		files, err := readPolicies(cmd, *paths)
		if err != nil {
			return err
		}
		return withPolicyService(cmd, func(hub hubv1.PolicyServiceClient) error {
			reply, err := hub.Apply(cmd.Context(), &hubv1.ApplyRequest{Files: files})
			if err != nil {
				return err
			}
			return out.Print(cmd, reply, changeRows(reply.GetChanges()...))
		})
	}
	return cmd
}

func withPolicyService(cmd *cobra.Command, use func(hubv1.PolicyServiceClient) error) error {
	conn, err := hubclient.Dial(cmd)
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(hubv1.NewPolicyServiceClient(conn))
}

func addFilesFlag(cmd *cobra.Command) *[]string {
	paths := cmd.Flags().StringArrayP("filename", "f", nil, "a policy `file`, a folder of them, or - for standard input; repeatable")
	_ = cmd.MarkFlagFilename("filename", "yaml", "yml", "json") // the flag exists
	return paths
}

// noFileArguments catches "-f *.yaml", which would otherwise take only the first file.
func noFileArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("give each file its own -f, or name their folder: -f %q", args[0])
	}
	return nil
}

// readPolicies reads and checks the files, so that a mistake in one needs no hub to be found.
func readPolicies(cmd *cobra.Command, paths []string) ([]*hubv1.PolicyFile, error) {
	if len(paths) == 0 {
		return nil, errors.New("name the policies with -f FILE, -f DIR or -f -")
	}
	var files []policies.File
	for _, path := range paths {
		read, err := readPolicyPath(cmd, path)
		if err != nil {
			return nil, err
		}
		files = append(files, read...)
	}
	set, err := policies.Load(files...)
	if err != nil {
		if strings.Contains(err.Error(), "\n") {
			return nil, fmt.Errorf("the policies are not valid:\n%w", err)
		}
		return nil, err
	}
	if len(set.Clusters)+len(set.GlobalFleets)+len(set.Routes) == 0 {
		return nil, fmt.Errorf("no policies in %s; in a folder, only .yaml, .yml and .json files are read",
			cli.Printable(strings.Join(paths, ", ")))
	}
	sent := make([]*hubv1.PolicyFile, len(files))
	for i, file := range files {
		sent[i] = &hubv1.PolicyFile{Name: file.Name, Text: file.Text}
	}
	return sent, nil
}

func readPolicyPath(cmd *cobra.Command, path string) ([]policies.File, error) {
	if path != "-" {
		return policies.ReadPath(path)
	}
	file, err := policies.ReadFile("<stdin>", cmd.InOrStdin())
	return []policies.File{file}, err
}

func changeRows(changes ...*hubv1.PolicyChange) func(*cli.Table) {
	return func(t *cli.Table) {
		for _, c := range changes {
			t.Row(c.GetKind() + " " + path.Join(c.GetNamespace(), c.GetName()) + " " + c.GetResult())
		}
	}
}
