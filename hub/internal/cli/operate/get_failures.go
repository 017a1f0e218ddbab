package operate

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
	"github.com/regatta-dev/regatta/internal/cli"
	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// maxGroups is the most that the hub returns.
const maxGroups = 100

type failureFlags struct {
	scope

	each, logs bool
}

func newGetFailuresCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "failures",
		Aliases: []string{"failure"},
		Short:   "Count the servers that failed, by build and cause",
		Long: `Count the servers that failed, by build and cause, the largest group first.

The stage says whether they were STARTING, IDLE or IN_MATCH. Each row ends with the id
of its latest failure: give one that starts with "m-" to 'regatta match describe'.
JSON and YAML hold both the groups and each failure, up to --limit.`,
		Example: `  regatta get failures
  regatta get failures --fleet arena --since 24h --logs
  regatta get failures --cause OUT_OF_MEMORY --each`,
		Args: cobra.NoArgs,
	}
	var f failureFlags
	f.addFlags(cmd, match.IsFailure)
	cmd.Flags().Var(&f.since, "since", "only failures since then: 90m, 7d or 2036-03-01T16:00:00Z (default 1h)")
	cmd.Flags().BoolVar(&f.each, "each", false, "list each failure, the latest first, instead of the groups")
	cmd.Flags().BoolVar(&f.logs, "logs", false, "also show the message and the last log lines of each row's failure")
	out := cli.AddOutputFlag(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) error { return f.check() }
	return hubclient.Run(cmd, func(ctx context.Context, hub *hubclient.Hub, _ []string) error {
		f.warnOfUnknownCluster(cmd, hub)
		if err := f.run(ctx, cmd, hub.Matches, *out); err != nil {
			return err
		}
		f.warnOfSilence(cmd, listClusters(ctx, hub, ""))
		return nil
	})
}

// warnOfSilence names the clusters whose latest failures cannot have reached the history.
func (f *failureFlags) warnOfSilence(cmd *cobra.Command, clusters []*hubv1.Cluster) {
	var silent []string
	for _, cluster := range clusters {
		if !cluster.GetUp() && (f.cluster == "" || f.cluster == cluster.GetName()) {
			silent = append(silent, cluster.GetName())
		}
	}
	if len(silent) > 0 {
		note(cmd, "Warning: the latest failures are missing from clusters that are silent: "+nameSome(silent)+".")
	}
}

func (f *failureFlags) run(ctx context.Context, cmd *cobra.Command, hub hubv1.MatchesClient, out cli.Format) error {
	onlyGroups, limit := out == cli.FormatTable && !f.each, f.limit
	if onlyGroups {
		limit = 1
	}
	since := cmp.Or(f.since.at, timestamppb.New(time.Now().Add(-time.Hour))) // the same for every page
	list, err := listFailures(ctx, hub, limit, &hubv1.ListFailuresRequest{
		Namespace: f.namespace, Fleet: f.fleet, Cluster: f.cluster, Build: f.build, Cause: f.cause.value, Since: since,
	})
	if err != nil {
		return err
	}
	if len(list.GetFailures()) == 0 && out == cli.FormatTable {
		note(cmd, "No failures since "+formatMoment(since)+".")
		return nil
	}
	if cut := list.GetGroupsSince(); cut != nil && !f.each {
		note(cmd, "Warning: so many servers have failed that the groups reach back only to "+formatMoment(cut)+".")
	}
	err = out.Print(cmd, list, func(t *cli.Table) { f.fill(t, list) })
	switch {
	case onlyGroups && len(list.GetGroups()) >= maxGroups:
		note(cmd, "These are the largest groups, and there may be more. Narrow the search.")
	case !onlyGroups && list.GetNextPageToken() != "":
		noteLimit(cmd, limit)
	}
	return err
}

// listFailures joins pages up to the limit.
func listFailures(ctx context.Context, hub hubv1.MatchesClient, limit int, request *hubv1.ListFailuresRequest) (*hubv1.ListFailuresResponse, error) {
	list := &hubv1.ListFailuresResponse{}
	for {
		request.PageSize, request.PageToken = pageSize(limit, len(list.GetFailures())), list.GetNextPageToken()
		page, err := hub.ListFailures(ctx, request)
		if err != nil {
			return nil, err
		}
		list.Failures, list.Groups = append(list.Failures, page.GetFailures()...), append(list.Groups, page.GetGroups()...)
		list.GroupsSince = cmp.Or(list.GetGroupsSince(), page.GetGroupsSince())
		if list.NextPageToken = page.GetNextPageToken(); list.GetNextPageToken() == "" || pageSize(limit, len(list.GetFailures())) == 0 {
			return list, nil
		}
	}
}

func (f *failureFlags) fill(t *cli.Table, list *hubv1.ListFailuresResponse) {
	shown := list.GetFailures()
	if f.each {
		failureTable(t, shown)
	} else {
		shown = groupTable(t, list.GetGroups())
	}
	if !f.logs {
		return
	}
	for _, failure := range shown {
		t.Row()
		t.Row(failure.GetId() + " on " + failure.GetGameServerName() + " in " + failure.GetCluster() + ": " + explainEnd(failure.GetEnd()))
		for _, line := range logLines(failure.GetEnd()) {
			t.Row(line)
		}
	}
}

func failureTable(t *cli.Table, failures []*hubv1.Failure) {
	t.Row("ID", "NAMESPACE", "FLEET", "BUILD", "CLUSTER", "SERVER", "NODE", "FAILED", "STAGE", "CAUSE")
	for _, f := range failures {
		t.Row(f.GetId(), f.GetNamespace(), cmp.Or(f.GetFleet(), "<none>"), cmp.Or(f.GetBuild(), "-"), f.GetCluster(), f.GetGameServerName(),
			cmp.Or(f.GetNodeName(), "-"), formatMoment(f.GetFailedAt()), f.GetStage(), formatEnd(f.GetEnd()))
	}
}

// groupTable returns each row's latest failure.
func groupTable(t *cli.Table, groups []*hubv1.ListFailuresResponse_Group) (latest []*hubv1.Failure) {
	t.Row("COUNT", "NAMESPACE", "FLEET", "BUILD", "IMAGE", "CAUSE", "STAGE", "LATEST", "ID")
	for _, group := range groups {
		f := group.GetLatest()
		t.Row(group.GetCount(), f.GetNamespace(), cmp.Or(f.GetFleet(), "<none>"), cmp.Or(f.GetBuild(), "-"), shortImage(f.GetImage()),
			f.GetEnd().GetCause(), f.GetStage(), formatMoment(f.GetFailedAt()), f.GetId())
		latest = append(latest, f)
	}
	return latest
}
