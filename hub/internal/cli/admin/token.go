package admin

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
	"github.com/regatta-dev/regatta/internal/cli"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func newTokenCommand() *cobra.Command {
	cmd := cli.AsGroup(&cobra.Command{Use: "token", Short: "Manage the tokens of callers and of joining clusters"})
	hubclient.AddFlags(cmd)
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
  apply     also changes policies, but does not allocate
  admin     does everything, in every namespace

A join token lets one agent enrol one cluster. Joining under the name of an
existing cluster replaces that cluster's key. The helm command that uses the
token goes to standard error.`,
		Example: "  regatta token create matchmaker --role allocate -n default > matchmaker.token\n  regatta token create --join eu > join.token",
		Args:    cobra.MaximumNArgs(1),
	}
	join := cmd.Flags().String("join", "", "make a join token for this `cluster`")
	role := cmd.Flags().String("role", "", "the token's `role`: view, allocate, apply or admin")
	namespaces := cmd.Flags().StringSliceP("namespace", "n", nil,
		"`namespaces` in which the role holds; '*' is all, and admin takes none")
	subject := cmd.Flags().String("subject", "",
		"give the role to client certificates with this URI or common name, and make no secret")
	out := cli.AddOutputFlag(cmd)
	ttl := cmd.Flags().Duration("ttl", 0,
		"how long the token lasts; a join token at most 7 days (default: an hour for a join token, else for ever)")
	helm := addJoinLineFlags(cmd)
	_ = cmd.RegisterFlagCompletionFunc("role",
		cobra.FixedCompletions([]string{"view", "allocate", "apply", "admin"}, cobra.ShellCompDirectiveNoFileComp))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch forCaller := len(args) > 0 || *role+*subject != "" || len(*namespaces) > 0; {
		case *join != "" && forCaller:
			return errors.New("a join token has no name, role, subject or namespace: give only --join and --ttl")
		case *join == "" && (len(args) == 0 || *role == ""):
			return errors.New("give a NAME and --role, or --join CLUSTER")
		}
		conn, err := hubclient.Dial(cmd)
		if err != nil {
			return err
		}
		defer conn.Close()
		var created interface {
			proto.Message
			GetSecret() string
		}
		if tokens := hubv1.NewTokensClient(conn); *join != "" {
			created, err = tokens.CreateJoinToken(cmd.Context(), &hubv1.CreateJoinTokenRequest{Cluster: *join, Ttl: durationpb.New(*ttl)})
		} else {
			created, err = tokens.CreateToken(cmd.Context(), &hubv1.CreateTokenRequest{
				Name: args[0], Role: *role, Namespaces: *namespaces, Subject: *subject, Ttl: durationpb.New(*ttl),
			})
		}
		if err == nil && *join != "" {
			err = helm.print(cmd, *join, created.GetSecret())
		}
		if err != nil {
			return err
		}
		return out.Print(cmd, created, func(t *cli.Table) {
			t.Row(cmp.Or(created.GetSecret(), fmt.Sprintf("Certificates of %s now have the role %s.", *subject, *role)))
		})
	}
	return cmd
}

func newTokenListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the callers' tokens", Args: cobra.NoArgs}
	out := cli.AddOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		conn, err := hubclient.Dial(cmd)
		if err != nil {
			return err
		}
		defer conn.Close()
		list, err := hubv1.NewTokensClient(conn).ListTokens(cmd.Context(), &hubv1.ListTokensRequest{})
		if err != nil {
			return err
		}
		return out.Print(cmd, list, func(t *cli.Table) {
			t.Row("NAME", "ROLE", "NAMESPACES", "CREATED", "EXPIRES", "SUBJECT")
			for _, token := range list.GetTokens() {
				expires := "never"
				if token.GetExpires() != nil {
					expires = token.GetExpires().AsTime().Format(time.RFC3339)
				}
				t.Row(token.GetName(), token.GetRole(), strings.Join(token.GetNamespaces(), ","),
					token.GetCreated().AsTime().Format(time.RFC3339), expires, token.GetSubject())
			}
		})
	}
	return cmd
}

func newTokenRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke NAME", Short: "Revoke a caller's token, and end its watches", Args: cobra.ExactArgs(1)}
	out := cli.AddOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		conn, err := hubclient.Dial(cmd)
		if err != nil {
			return err
		}
		defer conn.Close()
		revoked, err := hubv1.NewTokensClient(conn).RevokeToken(cmd.Context(), &hubv1.RevokeTokenRequest{Name: args[0]})
		if err != nil {
			return err
		}
		return out.Print(cmd, revoked, func(t *cli.Table) { t.Row("Revoked " + args[0] + ".") })
	}
	return cmd
}
