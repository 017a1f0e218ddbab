package operate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
	"github.com/regatta-dev/regatta/internal/cli"
	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func newMatchCommand() *cobra.Command {
	cmd := cli.AsGroup(&cobra.Command{Use: "match", Short: "Tell a match's story, or end it"})
	cmd.AddCommand(newMatchDescribeCommand(), newMatchEndCommand())
	return cmd
}

func oneMatch(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) != 1 || args[0] == "":
		return fmt.Errorf("name one match: %s ID", cmd.CommandPath())
	case match.IsFailureID(args[0]):
		return errors.New("that server failed outside a match: see 'regatta get failures --each --logs'")
	}
	return nil
}

func newMatchDescribeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "describe ID",
		Short: "Show where a match ran, who played, and why it ended",
		Long: `Show where a match ran, who played, and why it ended.

ID is the match's, or that of a request which began or joined it. Addresses, players
and annotations need the role allocate, and the last log lines need operate.`,
		Example: "  regatta match describe m-4tq0b8y2kz7w1c9e\n  regatta match describe match-42 -o json",
		Args:    oneMatch,
	}
	namespace := cmd.Flags().StringP("namespace", "n", "", "the namespace of a request's id (default: all that you may see)")
	fill := func(t *cli.Table, reply *hubv1.GetMatchResponse) { tellStory(t, reply.GetMatch(), time.Now()) }
	return hubclient.Show(cmd, fill, func(ctx context.Context, hub *hubclient.Hub, args []string) (*hubv1.GetMatchResponse, error) {
		if !match.IsID(args[0]) {
			return matchOfRequest(ctx, cmd, hub.Matches, &hubv1.MatchFilter{Namespace: *namespace, RequestId: args[0]})
		}
		reply, err := hub.Matches.GetMatch(ctx, &hubv1.GetMatchRequest{Id: args[0]})
		warnIfStale(cmd, reply.GetMatch(), reply.GetMissing())
		return reply, err
	})
}

func matchOfRequest(ctx context.Context, cmd *cobra.Command, hub hubv1.MatchesClient, filter *hubv1.MatchFilter) (*hubv1.GetMatchResponse, error) {
	list, err := listMatches(ctx, hub, filter, maxPage)
	if err != nil {
		return nil, err
	}
	m, err := theOneGiven(list, filter.GetRequestId())
	if err != nil {
		return nil, err
	}
	warnOf(cmd, list.GetMissing())
	return &hubv1.GetMatchResponse{Match: m, Missing: list.GetMissing()}, nil
}

// theOneGiven picks among a request id's matches. Those that were taken back are tries that nobody played.
func theOneGiven(list *hubv1.ListMatchesResponse, requestID string) (*hubv1.Match, error) {
	var given, takenBack []string
	var chosen *hubv1.Match
	for _, m := range list.GetMatches() {
		if m.GetEnd().GetCause() == hubv1.End_TAKEN_BACK {
			takenBack = append(takenBack, m.GetId())
		} else {
			given, chosen = append(given, m.GetId()), m
		}
	}
	switch {
	case len(given) == 1:
		return chosen, nil
	case len(given) > 1:
		return nil, fmt.Errorf("the request id %q names several matches; describe one of %s", requestID, nameSome(given))
	case len(takenBack) > 0:
		return nil, fmt.Errorf("each match found for the request id %q was taken back; describe one of %s", requestID, nameSome(takenBack))
	default:
		return nil, notFound(fmt.Sprintf("the id or request id %q", requestID), list.GetMissing())
	}
}

func newMatchEndCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "end ID",
		Short: "Shut down the server of a running match",
		Long: `Shut down the server of a running match. This needs the role operate, and is audited.

It never ends a later match on the same server, so it is safe to repeat. If the match
is over already, it says so and succeeds.`,
		Example: `  regatta match end m-4tq0b8y2kz7w1c9e --reason "stuck in the lobby"`,
		Args:    oneMatch,
	}
	reason := cmd.Flags().String("reason", "", "why, for the match's story and the audit log")
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		if !match.IsID(args[0]) {
			return fmt.Errorf("%w; find that with 'regatta get matches --request-id ID'", notAnID(args[0]))
		}
		return nil
	}
	return hubclient.Show(cmd, endedTable, func(ctx context.Context, hub *hubclient.Hub, args []string) (*hubv1.EndMatchResponse, error) {
		return hub.Matches.EndMatch(ctx, &hubv1.EndMatchRequest{Id: args[0], Reason: *reason})
	})
}

func endedTable(t *cli.Table, reply *hubv1.EndMatchResponse) {
	m := reply.GetMatch()
	if reply.GetAlreadyEnded() {
		t.Row(fmt.Sprintf("%s had already ended, at %s: %s.", m.GetId(), formatMoment(m.GetEndedAt()), formatStatus(m)))
		return
	}
	t.Row(fmt.Sprintf("Ended %s. Its server %s in %s is shutting down.", m.GetId(), m.GetGameServerName(), m.GetCluster()))
}
