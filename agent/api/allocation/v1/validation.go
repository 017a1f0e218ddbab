package v1

import (
	"maps"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// The limits of one request. They bound the work that it can ask for.
const (
	// MaxRequestBytes bounds the encoded request, on every API.
	MaxRequestBytes = 1 << 20
	// MaxSelectors bounds Selectors, and Preferred.
	MaxSelectors = 64
	// MaxTerms bounds the priorities, and each of a selector's labels,
	// expressions, counters and lists.
	MaxTerms = 32
	// MaxChanges bounds each of the labels, annotations, counters and lists to change.
	MaxChanges = 256
	// MaxValues bounds the values of one expression, and those to add to or delete from one list.
	MaxValues = 1000
)

// enoughFaults ends the search of the selectors. They have room for 350,000
// bad values, and an error for each would take hundreds of megabytes.
const enoughFaults = 50

// reservedPrefix starts the keys that hold Regatta's own state on a server.
const reservedPrefix = "regatta.dev/"

// Validate lists what is wrong with an allocation that has its defaults.
func (a *GameServerAllocation) Validate() field.ErrorList {
	return a.Spec.Validate(field.NewPath("spec"))
}

// Validate lists what is wrong with the spec at path, which has its defaults.
func (s *GameServerAllocationSpec) Validate(path *field.Path) field.ErrorList {
	// An oversized request is refused before any of its parts is looked at.
	if errs := s.validateSize(path); len(errs) > 0 {
		return errs
	}
	errs := oneOf(path.Child("scheduling"), s.Scheduling, agonesv1.Packed, agonesv1.Distributed)
	errs = append(errs, s.Required.validate(path.Child("required"))...)
	for i := 0; i < len(s.Preferred) && len(errs) < enoughFaults; i++ {
		errs = append(errs, s.Preferred[i].validate(path.Child("preferred").Index(i))...)
	}
	for i := 0; i < len(s.Selectors) && len(errs) < enoughFaults; i++ {
		errs = append(errs, s.Selectors[i].validate(path.Child("selectors").Index(i))...)
	}
	for i, priority := range s.Priorities {
		errs = append(errs, validatePriority(priority, path.Child("priorities").Index(i))...)
	}
	errs = slices.Concat(errs,
		validateEach(s.Counters, path.Child("counters"), CounterAction.validate),
		validateEach(s.Lists, path.Child("lists"), ListAction.validate),
		s.Metadata.validate(path.Child("metadata")),
	)
	if setting := &s.MultiClusterSetting; setting.Enabled {
		errs = append(errs, validateLabelSelector(&setting.PolicySelector, path.Child("multiClusterSetting", "policySelector"))...)
	}
	return errs
}

func (s *GameServerAllocationSpec) validateSize(path *field.Path) field.ErrorList {
	return slices.Concat(
		atMost(path.Child("preferred"), len(s.Preferred), MaxSelectors),
		atMost(path.Child("selectors"), len(s.Selectors), MaxSelectors),
		atMost(path.Child("priorities"), len(s.Priorities), MaxTerms),
		atMost(path.Child("counters"), len(s.Counters), MaxChanges),
		atMost(path.Child("lists"), len(s.Lists), MaxChanges),
		atMost(path.Child("metadata", "labels"), len(s.Metadata.Labels), MaxChanges),
		atMost(path.Child("metadata", "annotations"), len(s.Metadata.Annotations), MaxChanges),
	)
}

func (s *GameServerSelector) validate(path *field.Path) field.ErrorList {
	errs := slices.Concat(
		atMost(path.Child("counters"), len(s.Counters), MaxTerms),
		atMost(path.Child("lists"), len(s.Lists), MaxTerms),
	)
	if len(errs) > 0 {
		return errs
	}
	if s.GameServerState != "" { // an unused Required has no default
		errs = oneOf(path.Child("gameServerState"), s.GameServerState, agonesv1.StateReady, agonesv1.StateAllocated)
	}
	return slices.Concat(errs,
		validateLabelSelector(&s.LabelSelector, path),
		validateEach(s.Counters, path.Child("counters"), CounterSelector.validate),
		validateEach(s.Lists, path.Child("lists"), ListSelector.validate),
	)
}

func validateLabelSelector(s *metav1.LabelSelector, path *field.Path) field.ErrorList {
	errs := slices.Concat(
		atMost(path.Child("matchLabels"), len(s.MatchLabels), MaxTerms),
		atMost(path.Child("matchExpressions"), len(s.MatchExpressions), MaxTerms),
	)
	for i, expression := range s.MatchExpressions {
		if len(expression.Values) > MaxValues {
			errs = append(errs, field.TooMany(path.Child("matchExpressions").Index(i).Child("values"), len(expression.Values), MaxValues))
		}
	}
	if len(errs) > 0 {
		return errs
	}
	errs = metavalidation.ValidateLabels(s.MatchLabels, path.Child("matchLabels"))
	for i := 0; i < len(s.MatchExpressions) && len(errs) < enoughFaults; i++ {
		at := path.Child("matchExpressions").Index(i)
		errs = append(errs, metavalidation.ValidateLabelSelectorRequirement(s.MatchExpressions[i], metavalidation.LabelSelectorValidationOptions{}, at)...)
	}
	return errs
}

func (s CounterSelector) validate(path *field.Path) field.ErrorList {
	return slices.Concat(
		validateBounds(path, "Count", s.MinCount, s.MaxCount),
		validateBounds(path, "Available", s.MinAvailable, s.MaxAvailable),
	)
}

func (s ListSelector) validate(path *field.Path) field.ErrorList {
	return validateBounds(path, "Available", s.MinAvailable, s.MaxAvailable)
}

// validateBounds checks the fields min<Of> and max<Of>.
func validateBounds(path *field.Path, of string, least, most int64) field.ErrorList {
	errs := slices.Concat(notNegative(path.Child("min"+of), &least), notNegative(path.Child("max"+of), &most))
	if most > 0 && most < least {
		errs = append(errs, field.Invalid(path.Child("max"+of), most, "must be 0, for no bound, or at least min"+of))
	}
	return errs
}

func validatePriority(p agonesv1.Priority, path *field.Path) field.ErrorList {
	errs := oneOf(path.Child("type"), p.Type, agonesv1.PriorityCounter, agonesv1.PriorityList)
	if p.Key == "" {
		errs = append(errs, field.Required(path.Child("key"), "must name a counter or list"))
	}
	return append(errs, oneOf(path.Child("order"), p.Order, agonesv1.Ascending, agonesv1.Descending)...)
}

// validate lets an unknown action through: callers rely on it being skipped, with a Warning on the server.
func (a CounterAction) validate(path *field.Path) field.ErrorList {
	errs := slices.Concat(notNegative(path.Child("amount"), a.Amount), notNegative(path.Child("capacity"), a.Capacity))
	switch {
	case a.Action != nil && a.Amount == nil:
		errs = append(errs, field.Required(path.Child("amount"), "must be given with action"))
	case a.Action == nil && a.Amount != nil:
		errs = append(errs, field.Required(path.Child("action"), "must be given with amount"))
	}
	return errs
}

func (a ListAction) validate(path *field.Path) field.ErrorList {
	return slices.Concat(
		atMost(path.Child("addValues"), len(a.AddValues), MaxValues),
		notNegative(path.Child("capacity"), a.Capacity),
		atMost(path.Child("deleteValues"), len(a.DeleteValues), MaxValues),
	)
}

func (m Metadata) validate(path *field.Path) field.ErrorList {
	labels, annotations := path.Child("labels"), path.Child("annotations")
	return slices.Concat(
		metavalidation.ValidateLabels(m.Labels, labels),
		refuseReservedKeys(m.Labels, labels),
		apivalidation.ValidateAnnotations(m.Annotations, annotations),
		refuseReservedKeys(m.Annotations, annotations),
	)
}

func refuseReservedKeys(m map[string]string, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if strings.HasPrefix(strings.ToLower(key), reservedPrefix) {
			errs = append(errs, field.Forbidden(path.Key(key), "an allocation may not set keys under "+reservedPrefix))
		}
	}
	return errs
}

func validateEach[V any](m map[string]V, path *field.Path, validate func(V, *field.Path) field.ErrorList) field.ErrorList {
	var errs field.ErrorList
	for _, key := range slices.Sorted(maps.Keys(m)) {
		errs = append(errs, validate(m[key], path.Key(key))...)
	}
	return errs
}

func oneOf[S ~string](path *field.Path, value S, allowed ...S) field.ErrorList {
	if slices.Contains(allowed, value) {
		return nil
	}
	return field.ErrorList{field.NotSupported(path, value, allowed)}
}

func atMost(path *field.Path, count, limit int) field.ErrorList {
	if count <= limit {
		return nil
	}
	return field.ErrorList{field.TooMany(path, count, limit)}
}

func notNegative(path *field.Path, value *int64) field.ErrorList {
	if value == nil {
		return nil
	}
	return apivalidation.ValidateNonnegativeField(*value, path)
}
