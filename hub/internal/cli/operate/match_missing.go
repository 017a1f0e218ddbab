package operate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regatta-dev/regatta/internal/cli"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// maxNamed keeps a sentence about hundreds of clusters or matches readable.
const maxNamed = 10

// note tells the user something beside the output.
func note(cmd *cobra.Command, text string) { fmt.Fprintln(cmd.ErrOrStderr(), cli.Printable(text)) }

func warnOf(cmd *cobra.Command, missing *hubv1.Missing) {
	for _, lack := range lacks(missing) {
		note(cmd, "Warning: "+lack+".")
	}
}

// lacks says in clauses what an answer could not draw on.
func lacks(missing *hubv1.Missing) (clauses []string) {
	if clusters := missing.GetSilentClusters(); len(clusters) > 0 {
		clauses = append(clauses, "no answer came from "+nameSome(clusters))
	}
	if clusters := missing.GetOutdatedClusters(); len(clusters) > 0 {
		clauses = append(clauses, "the agent is too old to know of matches in "+nameSome(clusters))
	}
	if why := missing.GetHistory(); why != "" {
		clauses = append(clauses, "the history is missing: "+strings.TrimSuffix(why, "."))
	}
	return clauses
}

// warnIfStale is for one match that was found, to which only its own cluster matters.
func warnIfStale(cmd *cobra.Command, m *hubv1.Match, missing *hubv1.Missing) {
	unheard := slices.Concat(missing.GetSilentClusters(), missing.GetOutdatedClusters())
	if m.GetState() == hubv1.Match_RUNNING && slices.Contains(unheard, m.GetCluster()) {
		note(cmd, "Warning: no answer came from "+m.GetCluster()+". This is the last that was heard of the match, which may have ended.")
	}
}

// notFound tells a match that does not exist from one that may. It takes words such as `the id "m-…"`.
func notFound(sought string, missing *hubv1.Missing) error {
	if clauses := lacks(missing); len(clauses) > 0 {
		return fmt.Errorf("could not tell whether a match has %s: %s", sought, strings.Join(clauses, "; "))
	}
	return fmt.Errorf("not found: no match that you may see has %s", sought)
}

// joinMissing returns what either of two pages lacked, and nil if that is nothing.
func joinMissing(a, b *hubv1.Missing) *hubv1.Missing {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	union := func(x, y []string) []string { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(x, y)))) }
	return &hubv1.Missing{
		SilentClusters:   union(a.GetSilentClusters(), b.GetSilentClusters()),
		OutdatedClusters: union(a.GetOutdatedClusters(), b.GetOutdatedClusters()),
		History:          cmp.Or(a.GetHistory(), b.GetHistory()),
	}
}

func nameSome(names []string) string {
	if more := len(names) - maxNamed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), more)
	}
	return strings.Join(names, ", ")
}
