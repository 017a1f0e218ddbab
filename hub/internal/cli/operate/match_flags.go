package operate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/regatta-dev/regatta/hub/internal/cli/hubclient"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// maxPage is the most that the hub puts on one page of matches or failures.
const maxPage = 1000

// scope is the flags that narrow both matches and failures.
type scope struct {
	namespace, fleet, cluster, build string
	cause                            causeFlag
	since                            sinceFlag
	limit                            int
}

// addFlags offers the causes for which offered holds.
func (s *scope) addFlags(cmd *cobra.Command, offered func(hubv1.End_Cause) bool) {
	for _, number := range slices.Sorted(maps.Keys(hubv1.End_Cause_name)) {
		if cause := hubv1.End_Cause(number); cause != hubv1.End_CAUSE_UNSPECIFIED && offered(cause) {
			s.cause.names = append(s.cause.names, cause.String())
		}
	}
	flags := cmd.Flags()
	flags.StringVarP(&s.namespace, "namespace", "n", "", "only this namespace (default: all that you may see)")
	flags.StringVar(&s.fleet, "fleet", "", "only this fleet")
	flags.StringVar(&s.cluster, "cluster", "", "only this cluster")
	flags.StringVar(&s.build, "build", "", "only this build")
	flags.Var(&s.cause, "cause", "only this cause: "+strings.Join(s.cause.names, ", "))
	flags.IntVar(&s.limit, "limit", 100, "list at most this many; 0 lists all")
	_ = cmd.RegisterFlagCompletionFunc("fleet", completeFromHub(listFleets))
	_ = cmd.RegisterFlagCompletionFunc("cluster", completeFromHub(listClusters))
	_ = cmd.RegisterFlagCompletionFunc("cause", cobra.FixedCompletions(s.cause.names, cobra.ShellCompDirectiveNoFileComp))
}

func (s *scope) check() error {
	if s.limit < 0 {
		return errors.New("--limit must not be negative")
	}
	return nil
}

// warnOfUnknownCluster tells a misspelt name from a quiet cluster. The history may still know one that was removed.
func (s *scope) warnOfUnknownCluster(cmd *cobra.Command, hub *hubclient.Hub) {
	if s.cluster == "" {
		return
	}
	list, err := hub.Views.ListClusters(cmd.Context(), &hubv1.ListClustersRequest{Name: s.cluster})
	if err == nil && len(list.GetClusters()) == 0 {
		note(cmd, fmt.Sprintf("Warning: the hub has no cluster named %q.", s.cluster))
	}
}

// pageSize is how many more to ask for, which is 0 at the limit. A limit of 0 is none.
func pageSize(limit, have int) int32 {
	if limit == 0 {
		return maxPage
	}
	return int32(min(max(limit-have, 0), maxPage))
}

func noteLimit(cmd *cobra.Command, limit int) {
	note(cmd, fmt.Sprintf("Stopped at %d, and there may be more. Narrow the search, or raise --limit.", limit))
}

// causeFlag takes the API's name for a cause, in either case.
type causeFlag struct {
	value hubv1.End_Cause
	names []string
}

func (*causeFlag) Type() string { return "cause" }

func (c *causeFlag) String() string {
	if c.value == hubv1.End_CAUSE_UNSPECIFIED {
		return ""
	}
	return c.value.String()
}

func (c *causeFlag) Set(text string) error {
	name := strings.ToUpper(strings.ReplaceAll(text, "-", "_"))
	if !slices.Contains(c.names, name) {
		return errors.New("must be one of " + strings.Join(c.names, ", "))
	}
	c.value = hubv1.End_Cause(hubv1.End_Cause_value[name])
	return nil
}

// sinceFlag is a moment, given as itself or as its age. Its zero value is none.
type sinceFlag struct {
	text string
	at   *timestamppb.Timestamp
}

func (*sinceFlag) Type() string { return "age" }

func (s *sinceFlag) String() string { return s.text }

func (s *sinceFlag) Set(text string) error {
	at, err := parseSince(text, time.Now())
	s.text, s.at = text, timestamppb.New(at)
	return err
}

func parseSince(text string, now time.Time) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at, nil
	}
	if number, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil && days > 0 {
			return now.UTC().AddDate(0, 0, -int(days)), nil
		}
	}
	if age, err := time.ParseDuration(text); err == nil && age > 0 {
		return now.Add(-age), nil
	}
	return time.Time{}, errors.New("must be a positive duration, such as 90m or 7d, or a time, such as 2036-03-01T16:00:00Z")
}
