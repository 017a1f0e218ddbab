package operate

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
	"github.com/regatta-dev/regatta/internal/cli"
	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

type matchFlags struct {
	scope

	requestID, player, selector string
	ended, watch                bool
}

func newGetMatchesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "matches [ID]",
		Aliases: []string{"match"},
		Short:   "Find matches in every cluster, running or ended",
		Long: `Find matches in every cluster, running or ended.

It lists running matches, the latest first. --ended or --cause lists ended ones
instead, and an ID or --request-id finds both. Clusters that did not answer, and a
history that could not be read, are named on standard error.

With -w it goes on to print each start and end, and misses none while the hub is away.`,
		Example: `  regatta get matches --fleet arena
  regatta get matches --request-id match-42 -o json
  regatta get matches --player ada --ended --since 1h
  regatta get matches --cause CRASHED -w`,
		Args: cobra.MaximumNArgs(1),
	}
	var f matchFlags
	f.addFlags(cmd, func(hubv1.End_Cause) bool { return true })
	flags := cmd.Flags()
	flags.StringVar(&f.requestID, "request-id", "", "only matches that a request with this `id` began or joined")
	flags.StringVar(&f.player, "player", "", "only matches of the player with this `id`; needs the role allocate")
	flags.StringVarP(&f.selector, "selector", "l", "", "only servers whose labels match, such as mode=ranked")
	flags.Var(&f.since, "since", "only matches that started, or if over that ended, since then: 90m, 7d or 2036-03-01T16:00:00Z")
	flags.BoolVar(&f.ended, "ended", false, "list ended matches")
	flags.BoolVarP(&f.watch, "watch", "w", false, "keep showing starts and ends; with --ended, only ends")
	out := cli.AddOutputFlag(cmd)
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 && !match.IsID(args[0]) {
			return fmt.Errorf("%w; for a request's id, use --request-id", notAnID(args[0]))
		}
		return f.check()
	}
	return hubclient.Run(cmd, func(ctx context.Context, hub *hubclient.Hub, args []string) error {
		f.warnOfUnknownCluster(cmd, hub)
		filter, printer := f.filter(firstOrEmpty(args)), newMatchPrinter(cmd, *out)
		if f.watch {
			return watchMatches(ctx, hub.Matches, filter, f.limit, printer)
		}
		return getMatches(ctx, hub.Matches, filter, f.limit, printer)
	})
}

func notAnID(text string) error {
	return fmt.Errorf(`%q is not a match's id, which is "m-" and 16 letters and digits`, text)
}

func (f *matchFlags) filter(id string) *hubv1.MatchFilter {
	filter := &hubv1.MatchFilter{
		Id: id, RequestId: f.requestID, Player: f.player, Namespace: f.namespace, Fleet: f.fleet, Cluster: f.cluster,
		Build: f.build, LabelSelector: f.selector, Cause: f.cause.value, Since: f.since.at,
	}
	switch {
	case f.ended || f.cause.value != hubv1.End_CAUSE_UNSPECIFIED:
		filter.State = hubv1.Match_ENDED
	case id == "" && f.requestID == "":
		filter.State = hubv1.Match_RUNNING
	}
	return filter
}

func getMatches(ctx context.Context, hub hubv1.MatchesClient, filter *hubv1.MatchFilter, limit int, p *matchPrinter) error {
	list, err := listMatches(ctx, hub, filter, limit)
	if err != nil {
		return err
	}
	if err := p.print(list); err != nil {
		return err
	}
	if filter.GetId() != "" && len(list.GetMatches()) == 0 {
		sought := fmt.Sprintf("the id %q", filter.GetId())
		if !proto.Equal(filter, &hubv1.MatchFilter{Id: filter.GetId()}) {
			sought += " and fits the flags"
		}
		return notFound(sought, list.GetMissing())
	}
	p.comment(filter, list, limit)
	return nil
}

// listMatches joins pages up to the limit. A match that ends between two of them is listed once, as ended.
func listMatches(ctx context.Context, hub hubv1.MatchesClient, filter *hubv1.MatchFilter, limit int) (*hubv1.ListMatchesResponse, error) {
	list, places := &hubv1.ListMatchesResponse{}, map[string]int{}
	for {
		page, err := hub.ListMatches(ctx, &hubv1.ListMatchesRequest{
			Filter: filter, PageSize: pageSize(limit, len(list.GetMatches())), PageToken: list.GetNextPageToken(),
		})
		if err != nil {
			return nil, err
		}
		for _, m := range page.GetMatches() {
			switch place, listed := places[m.GetId()]; {
			case !listed:
				places[m.GetId()], list.Matches = len(list.GetMatches()), append(list.Matches, m)
			case m.GetEnd().GetCause() != hubv1.End_UNKNOWN: // the history's guess, where the cluster has just said otherwise
				list.Matches[place] = m
			}
		}
		list.NextPageToken, list.Missing = page.GetNextPageToken(), joinMissing(list.GetMissing(), page.GetMissing())
		if list.GetNextPageToken() == "" || pageSize(limit, len(list.GetMatches())) == 0 {
			return list, nil
		}
	}
}

// matchPrinter prints lists of matches: as one table that grows, or as one document after another.
type matchPrinter struct {
	cmd     *cobra.Command
	format  cli.Format
	table   *cli.Feed
	printed bool
}

func newMatchPrinter(cmd *cobra.Command, format cli.Format) *matchPrinter {
	return &matchPrinter{
		cmd: cmd, format: format,
		table: cli.NewFeed("ID", "NAMESPACE", "FLEET", "CLUSTER", "SERVER", "STARTED", "LENGTH", "STATUS", "REQUEST"),
	}
}

func (p *matchPrinter) print(list *hubv1.ListMatchesResponse) error {
	if p.format != cli.FormatTable {
		if p.format == cli.FormatYAML && p.printed {
			fmt.Fprintln(p.cmd.OutOrStdout(), "---")
		}
		p.printed = true
		return p.format.Print(p.cmd, list, nil)
	}
	var rows [][]string
	for _, m := range list.GetMatches() {
		rows = append(rows, []string{
			m.GetId(), m.GetNamespace(), cmp.Or(m.GetFleet(), "<none>"), m.GetCluster(), m.GetGameServerName(),
			formatMoment(m.GetStartedAt()), formatLength(m, time.Now()), formatStatus(m), clip(cmp.Or(m.GetRequestId(), "-"), 40),
		})
	}
	_, err := io.WriteString(p.cmd.OutOrStdout(), p.table.Add(rows...))
	return err
}

// comment says what a list leaves out.
func (p *matchPrinter) comment(filter *hubv1.MatchFilter, list *hubv1.ListMatchesResponse, limit int) {
	found := list.GetMatches()
	if filter.GetId() != "" && len(found) > 0 {
		warnIfStale(p.cmd, found[0], list.GetMissing())
		return
	}
	warnOf(p.cmd, list.GetMissing())
	switch {
	case list.GetNextPageToken() != "":
		noteLimit(p.cmd, limit)
	case len(found) > 0 || p.format != cli.FormatTable:
	case len(lacks(list.GetMissing())) > 0:
		note(p.cmd, "Could not tell whether there are any matches: those that answered have none.")
	case filter.GetState() == hubv1.Match_RUNNING:
		note(p.cmd, "No running matches. --ended lists those that are over.")
	default:
		note(p.cmd, "No matches.")
	}
}
