package multicluster

import (
	"cmp"
	"math/rand/v2"
	"slices"

	multiclusterv1 "github.com/regatta-dev/regatta/agent/api/multicluster/v1"
)

// A candidate is a cluster at one priority.
type candidate struct {
	info     clusterInfo
	priority int32
	// The total weight and the number of the policies that name it there.
	weight, policies float64
	arrival          float64
}

// order returns the clusters to try, each once: by priority, and within one as if drawn by weight.
func order(policies []multiclusterv1.GameServerAllocationPolicy, random *rand.Rand) []clusterInfo {
	candidates := slices.DeleteFunc(merge(policies), func(c *candidate) bool { return c.weight == 0 })
	for _, c := range candidates {
		// Sorting exponential arrivals is the same as drawing without replacement.
		c.arrival = random.ExpFloat64() / (c.weight / c.policies)
	}
	slices.SortFunc(candidates, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(a.arrival, b.arrival))
	})
	var clusters []clusterInfo
	for _, c := range candidates {
		if !slices.ContainsFunc(clusters, func(earlier clusterInfo) bool { return earlier.ClusterName == c.info.ClusterName }) {
			clusters = append(clusters, c.info)
		}
	}
	return clusters
}

// merge joins the policies that share a cluster and a priority. The first by name says how to connect.
func merge(policies []multiclusterv1.GameServerAllocationPolicy) []*candidate {
	byName := slices.SortedFunc(slices.Values(policies), func(a, b multiclusterv1.GameServerAllocationPolicy) int {
		return cmp.Compare(a.Name, b.Name)
	})
	var candidates []*candidate
	for _, policy := range byName {
		spec := policy.Spec
		i := slices.IndexFunc(candidates, func(c *candidate) bool {
			return c.priority == spec.Priority && c.info.ClusterName == spec.ConnectionInfo.ClusterName
		})
		if i < 0 {
			i = len(candidates)
			candidates = append(candidates, &candidate{info: spec.ConnectionInfo, priority: spec.Priority})
		}
		candidates[i].weight += float64(spec.Weight)
		candidates[i].policies++
	}
	return candidates
}
