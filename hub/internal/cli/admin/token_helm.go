package admin

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
	"github.com/regatta-dev/regatta/internal/cli"
)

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
