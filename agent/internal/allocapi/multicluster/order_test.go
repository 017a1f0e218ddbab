package multicluster

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	multiclusterv1 "github.com/regatta-dev/regatta/agent/api/multicluster/v1"
)

func TestOrder(t *testing.T) {
	type policy struct {
		cluster  string
		priority int32
		weight   int64
	}
	for name, tc := range map[string]struct {
		policies []policy
		want     map[string]float64 // how often each order comes
	}{
		"the lowest priority is first, whatever its weight": {[]policy{{"b", 2, 1000}, {"a", 1, 1}}, map[string]float64{"ab": 1}},
		"weights share a priority":                          {[]policy{{"a", 1, 3}, {"b", 1, 1}}, map[string]float64{"ab": 0.75, "ba": 0.25}},
		"weight 0 is never tried":                           {[]policy{{"a", 1, 0}, {"b", 2, 1}}, map[string]float64{"b": 1}},
		"a cluster is tried once":                           {[]policy{{"a", 1, 1}, {"b", 2, 1}, {"a", 3, 1}}, map[string]float64{"ab": 1}},
		"policies for one cluster average their weights":    {[]policy{{"a", 1, 2}, {"a", 1, 0}, {"b", 1, 1}}, map[string]float64{"ab": 0.5, "ba": 0.5}},
	} {
		t.Run(name, func(t *testing.T) {
			policies := make([]multiclusterv1.GameServerAllocationPolicy, len(tc.policies))
			for i, p := range tc.policies {
				policies[i].Name = fmt.Sprint(i)
				policies[i].Spec.ConnectionInfo.ClusterName, policies[i].Spec.Priority, policies[i].Spec.Weight = p.cluster, p.priority, p.weight
			}
			const draws = 4000
			random, got := rand.New(rand.NewPCG(1, 2)), map[string]float64{}
			for range draws {
				var names []byte
				for _, cluster := range order(policies, random) {
					names = append(names, cluster.ClusterName...)
				}
				got[string(names)] += 1.0 / draws
			}
			for names, share := range got {
				if want, ok := tc.want[names]; !ok || math.Abs(share-want) > 0.03 {
					t.Errorf("got %v, want %v", got, tc.want)
				}
			}
		})
	}
}

func TestAnEndpointsPortDefaultsTo443(t *testing.T) {
	for endpoint, want := range map[string]string{
		"allocator.example": "allocator.example:443",
		"192.0.2.1:8443":    "192.0.2.1:8443",
		"2001:db8::1":       "[2001:db8::1]:443",
		"[2001:db8::1]":     "[2001:db8::1]:443",
	} {
		if got := withPort(endpoint); got != want {
			t.Errorf("withPort(%q) = %q, want %q", endpoint, got, want)
		}
	}
}
