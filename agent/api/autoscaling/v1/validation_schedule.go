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

func (s *SchedulePolicy) inspect(f *findings, path *field.Path) {
	if s == nil {
		f.refuse(missingSettings(path)...)
		return
	}
	if end := s.Between.End; !end.IsZero() && end.Before(&s.Between.Start) {
		f.refuse(field.Invalid(path.Child("between", "end"), end.UTC().Format(time.RFC3339), "must not be before start"))
	}
	s.ActivePeriod.inspect(f, path.Child("activePeriod"))
	// Agones does not look inside a schedule, and manifests rely on that.
	f.warn(s.Policy.inspect(f, path.Child("policy"))...)
}

func (p ActivePeriod) inspect(f *findings, path *field.Path) {
	if _, err := time.LoadLocation(p.Timezone); err != nil {
		f.refuse(field.Invalid(path.Child("timezone"), p.Timezone, "must be an IANA time zone, such as Europe/Paris"))
	}
	if strings.Contains(p.StartCron, "TZ") {
		f.refuse(field.Invalid(path.Child("startCron"), p.StartCron, "must not name a time zone; use timezone"))
	} else if p.StartCron != "" {
		if _, err := cron.ParseStandard(p.StartCron); err != nil {
			f.refuse(field.Invalid(path.Child("startCron"), p.StartCron, err.Error()))
		}
	}
	if p.Duration == "" {
		return
	}
	if duration, err := time.ParseDuration(p.Duration); err != nil {
		f.refuse(field.Invalid(path.Child("duration"), p.Duration, "must be a duration, such as 2h30m"))
	} else if duration <= 0 {
		f.warn(field.Invalid(path.Child("duration"), p.Duration, "is not positive, so each period is over when its cron fires"))
	}
}
