package convert

import (
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/internal/bounds"
)

// Limits are those of a request for a server while it is still encoded, under the names of every API.
func Limits() bounds.Limits {
	terms, changes := bounds.Field{Items: allocationv1.MaxTerms}, bounds.Field{Items: allocationv1.MaxChanges}
	selector := bounds.Fields{"matchLabels": terms, "matchExpressions": terms, "counters": terms, "lists": terms}
	selectors := bounds.Field{Items: allocationv1.MaxSelectors, Fields: selector}
	return bounds.Limits{
		Bytes: allocationv1.MaxRequestBytes,
		Items: allocationv1.MaxValues,
		Fields: bounds.Fields{
			"selectors": selectors, "gameServerSelectors": selectors,
			"preferred": selectors, "preferredGameServerSelectors": selectors,
			"required": {Fields: selector}, "requiredGameServerSelector": {Fields: selector},
			"policySelector": {Fields: selector},
			"priorities":     terms,
			"labels":         changes, "annotations": changes, "counters": changes, "lists": changes,
		},
	}
}
