package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
	"github.com/regatta-dev/regatta/internal/cli"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func newTokenCommand() *cobra.Command {
	cmd := cli.AsGroup(&cobra.Command{Use: "token", Short: "Manage the tokens of callers and of joining clusters"})
	cmd.AddCommand(newTokenCreateCommand(), newTokenListCommand(), newTokenRevokeCommand())
	return cmd
}

func newTokenCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create (NAME --role ROLE | --join CLUSTER)",
		Short: "Make a token and print it",
		Long: `Make a token and print it, alone, on standard output. The hub keeps only its hash, so it cannot be shown again.

  view      reads the live view and the policies
  allocate  also allocates servers
  operate   also allocates, reads games' logs and ends matches; with '*', also cordons and drains
  apply     also changes policies, but does not allocate
  admin     does everything, in every namespace

A join token lets one agent enrol one cluster. Joining under the name of an
existing cluster replaces that cluster's key. The helm command that uses the
token goes to standard error.`,
		Example: "  regatta token create matchmaker --role allocate -n default > matchmaker.token\n  regatta token create --join eu > join.token",
		Args:    cobra.MaximumNArgs(1),
	}
	join := cmd.Flags().String("join", "", "make a join token for this `cluster`")
	role := cmd.Flags().String("role", "", "the token's `role`: view, allocate, operate, apply or admin")
	namespaces := cmd.Flags().StringSliceP("namespace", "n", nil,
		"`namespaces` in which the role holds; '*' is all, and admin takes none")
	subject := cmd.Flags().String("subject", "",
		"give the role to client certificates with this URI or common name, and make no secret")
	ttl := cmd.Flags().Duration("ttl", 0,
		"how long the token lasts; a join token at most 7 days (default: an hour for a join token, else for ever)")
	helm := addJoinLineFlags(cmd)
	_ = cmd.RegisterFlagCompletionFunc("role",
		cobra.FixedCompletions([]string{"view", "allocate", "operate", "apply", "admin"}, cobra.ShellCompDirectiveNoFileComp))
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		switch forCaller := len(args) > 0 || *role+*subject != "" || len(*namespaces) > 0; {
		case *join != "" && forCaller:
			return errors.New("a join token has no name, role, subject or namespace: give only --join and --ttl")
		case *join == "" && (len(args) == 0 || *role == ""):
			return errors.New("give a NAME and --role, or --join CLUSTER")
		}
		return nil
	}
	fill := func(t *cli.Table, created createdToken) {
		t.Row(cmp.Or(created.GetSecret(), fmt.Sprintf("Certificates of %s now have the role %s.", *subject, *role)))
	}
	return hubclient.Show(cmd, fill, func(ctx context.Context, hub *hubclient.Hub, args []string) (createdToken, error) {
		if *join == "" {
			return hub.Tokens.CreateToken(ctx, &hubv1.CreateTokenRequest{
				Name: args[0], Role: *role, Namespaces: *namespaces, Subject: *subject, Ttl: durationpb.New(*ttl),
			})
		}
		created, err := hub.Tokens.CreateJoinToken(ctx, &hubv1.CreateJoinTokenRequest{Cluster: *join, Ttl: durationpb.New(*ttl)})
		if err != nil {
			return nil, err
		}
		return created, helm.print(cmd, *join, created.GetSecret())
	})
}

// createdToken is the reply for either kind of token.
type createdToken interface {
	proto.Message
	GetSecret() string
}

func newTokenListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the callers' tokens", Args: cobra.NoArgs}
	return hubclient.Show(cmd, tokenTable, func(ctx context.Context, hub *hubclient.Hub, _ []string) (*hubv1.ListTokensResponse, error) {
		return hub.Tokens.ListTokens(ctx, &hubv1.ListTokensRequest{})
	})
}

func tokenTable(t *cli.Table, list *hubv1.ListTokensResponse) {
	t.Row("NAME", "ROLE", "NAMESPACES", "CREATED", "EXPIRES", "SUBJECT")
	for _, token := range list.GetTokens() {
		t.Row(token.GetName(), token.GetRole(), strings.Join(token.GetNamespaces(), ","),
			formatTime(token.GetCreated(), "-"), formatTime(token.GetExpires(), "never"), token.GetSubject())
	}
}

func newTokenRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke NAME", Short: "Revoke a caller's token, and end its watches", Args: cobra.ExactArgs(1)}
	fill := func(t *cli.Table, _ proto.Message) { t.Row("Revoked " + cmd.Flags().Arg(0) + ".") }
	return hubclient.Show(cmd, fill, func(ctx context.Context, hub *hubclient.Hub, args []string) (proto.Message, error) {
		return hub.Tokens.RevokeToken(ctx, &hubv1.RevokeTokenRequest{Name: args[0]})
	})
}

// joinLine is the Helm command that installs an agent and joins its cluster.
type joinLine struct {
	chart, hubs, registry, tag string
}

// addJoinLineFlags takes its defaults from variables that the hub's chart sets,
// so that in the hub's Pod the line is right with no flags.
func addJoinLineFlags(cmd *cobra.Command) *joinLine {
	line, flags := new(joinLine), cmd.Flags()
	fromVariable := func(value *string, flag, variable, usage string) {
		flags.StringVar(value, flag, "", "for the helm line: "+usage+" (default $"+variable+")")
		*value = os.Getenv(variable)
	}
	fromVariable(&line.hubs, "join-address", "REGATTA_JOIN_ADDRESS", "the hub's `HOST:PORT,...` for agents, if not as for this command")
	fromVariable(&line.registry, "image-registry", "REGATTA_IMAGE_REGISTRY", "the `registry` of Regatta's images")
	fromVariable(&line.tag, "image-tag", "REGATTA_IMAGE_TAG", "the images' `tag`, if not the chart's")
	flags.StringVar(&line.chart, "chart", "./deploy/charts/regatta-agent", "for the helm line: the agent's `chart`")
	return line
}

// print writes to standard error, so that standard output is the token alone.
func (l joinLine) print(cmd *cobra.Command, cluster, token string) error {
	cfg, err := hubclient.LoadConfig(cmd)
	if err != nil {
		return err
	}
	l.hubs = cmp.Or(l.hubs, strings.Join(cfg.Hubs, ","))
	fmt.Fprintf(cmd.ErrOrStderr(), "To join %s, run this against that cluster:\n\n  %s\n\n", cluster, l.command(cluster, token))
	if host, _, _ := net.SplitHostPort(strings.Split(l.hubs, ",")[0]); host == "localhost" || net.ParseIP(host).IsLoopback() {
		fmt.Fprintf(cmd.ErrOrStderr(), "A Pod cannot reach the hub at %s: give another address with --join-address.\n\n", host)
	}
	return nil
}

func (l joinLine) command(cluster, token string) string {
	words := []string{"helm", "install", "regatta-agent", cli.Quote(l.chart), "--namespace", "regatta-system", "--create-namespace"}
	for _, value := range [][2]string{
		{"image.registry", l.registry},
		{"image.tag", l.tag},
		{"clusterName", cluster},
		{"hub.addresses", "{" + strings.ReplaceAll(l.hubs, " ", "") + "}"},
		{"hub.joinToken", token},
	} {
		if value[1] != "" {
			words = append(words, "--set-string", cli.Quote(value[0]+"="+value[1]))
		}
	}
	return strings.Join(words, " ")
}
