package v1

import (
	"iter"
	"strings"
	"time"
	_ "time/tzdata" // images hold no zone files

	"github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// ValidateEnds refuses a schedule that is already over when it is written. An
// end that old has too is let through, so that an expired schedule does not
// block other edits. On create, old is nil.
func (a *FleetAutoscaler) ValidateEnds(old *FleetAutoscaler, now time.Time) field.ErrorList {
	stored := map[int64]bool{}
	if old != nil {
		for _, end := range old.scheduleEnds() {
			stored[end.Unix()] = true
		}
	}
	var errs field.ErrorList
	for path, end := range a.scheduleEnds() {
		if end.Before(now) && !stored[end.Unix()] {
			errs = append(errs, field.Invalid(path, end.Format(time.RFC3339), "must not be in the past"))
		}
	}
	return errs
}

func (a *FleetAutoscaler) scheduleEnds() iter.Seq2[*field.Path, time.Time] {
	return func(yield func(*field.Path, time.Time) bool) {
		visit := func(path *field.Path, kind PolicyType, s *SchedulePolicy) bool {
			if kind != PolicySchedule || s == nil || s.Between.End.IsZero() {
				return true
			}
			return yield(path.Child("schedule", "between", "end"), s.Between.End.UTC())
		}
		policy, path := &a.Spec.Policy, field.NewPath("spec", "policy")
		if policy.Type != PolicyChain {
			visit(path, policy.Type, policy.Schedule)
			return
		}
		for i, entry := range policy.Chain {
			if !visit(path.Child("chain").Index(i), entry.Type, entry.Schedule) {
				return
			}
		}
	}
}

func (s *SchedulePolicy) validate(path *field.Path) field.ErrorList {
	if s == nil {
		return missingSettings(path)
	}
	var errs field.ErrorList
	if end := s.Between.End; !end.IsZero() && end.Before(&s.Between.Start) {
		errs = append(errs, field.Invalid(path.Child("between", "end"), end.UTC().Format(time.RFC3339), "must not be before start"))
	}
	errs = append(errs, s.ActivePeriod.validate(path.Child("activePeriod"))...)
	return append(errs, s.Policy.validate(path.Child("policy"))...)
}

func (p ActivePeriod) validate(path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if _, err := time.LoadLocation(p.Timezone); err != nil {
		errs = append(errs, field.Invalid(path.Child("timezone"), p.Timezone, "must be an IANA time zone, such as Europe/Paris"))
	}
	if strings.Contains(p.StartCron, "TZ") {
		errs = append(errs, field.Invalid(path.Child("startCron"), p.StartCron, "must not name a time zone; use timezone"))
	} else if p.StartCron != "" {
		if _, err := cron.ParseStandard(p.StartCron); err != nil {
			errs = append(errs, field.Invalid(path.Child("startCron"), p.StartCron, err.Error()))
		}
	}
	if p.Duration != "" {
		if duration, err := time.ParseDuration(p.Duration); err != nil || duration <= 0 {
			errs = append(errs, field.Invalid(path.Child("duration"), p.Duration, "must be a positive duration, such as 2h30m"))
		}
	}
	return errs
}
