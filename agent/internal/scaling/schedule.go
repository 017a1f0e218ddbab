package scaling

import (
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
)

// headStart is how long before its cron fires a period begins, so that the
// servers are up by then.
const headStart = 90 * time.Second

// Entry is one rule of a policy, and the schedule that limits it, if any.
type Entry struct {
	// Name is what status.lastAppliedPolicy says while this entry decides.
	Name     string
	Rule     autoscalingv1.Rule
	schedule *autoscalingv1.SchedulePolicy
}

// Entries flattens a policy into the rules to try, in order.
func Entries(policy *autoscalingv1.Policy) []Entry {
	if policy.Type != autoscalingv1.PolicyChain {
		return []Entry{newEntry(string(policy.Type), policy.Rule, policy.Schedule)}
	}
	entries := make([]Entry, len(policy.Chain))
	for i, link := range policy.Chain {
		entries[i] = newEntry(fmt.Sprintf("Chain:%s:%s", link.ID, link.Type), link.Rule, link.Schedule)
	}
	return entries
}

func newEntry(name string, rule autoscalingv1.Rule, schedule *autoscalingv1.SchedulePolicy) Entry {
	if rule.Type == autoscalingv1.PolicySchedule && schedule != nil {
		return Entry{Name: name, Rule: schedule.Policy, schedule: schedule}
	}
	return Entry{Name: name, Rule: rule}
}

// Activity says whether an entry applies, and when that may next change.
type Activity struct {
	Active bool
	Until  time.Time // zero for never
}

// Activity reads the entry's schedule.
func (e Entry) Activity(now time.Time) (Activity, error) {
	if e.schedule == nil {
		return Activity{Active: true}, nil
	}
	start, end := e.schedule.Between.Start.Time, e.schedule.Between.End.Time
	switch {
	case now.Before(start):
		return Activity{Until: start}, nil
	case !end.IsZero() && now.After(end):
		return Activity{}, nil
	}
	activity, err := periodActivity(e.schedule.ActivePeriod, now)
	activity.Until = Earliest(activity.Until, end)
	return activity, err
}

func periodActivity(period autoscalingv1.ActivePeriod, now time.Time) (Activity, error) {
	if period.StartCron == "" || period.Duration == "" {
		return Activity{Active: true}, nil
	}
	zone, err := time.LoadLocation(period.Timezone)
	if err != nil {
		return Activity{}, fmt.Errorf("read the schedule's timezone: %w", err)
	}
	duration, err := time.ParseDuration(period.Duration)
	if err != nil {
		return Activity{}, fmt.Errorf("read the schedule's duration: %w", err)
	}
	if strings.Contains(period.StartCron, "TZ") { // the parser panics on some of these
		return Activity{}, fmt.Errorf("the schedule's startCron %q names a time zone", period.StartCron)
	}
	firings, err := cron.ParseStandard(period.StartCron)
	if err != nil {
		return Activity{}, fmt.Errorf("read the schedule's startCron: %w", err)
	}
	switch fired := firings.Next(now.In(zone).Add(-duration)); {
	case fired.IsZero(): // such as the 30th of February
		return Activity{}, nil
	case now.After(fired.Add(-headStart)):
		return Activity{Active: true, Until: fired.Add(duration)}, nil
	default:
		return Activity{Until: fired.Add(-headStart)}, nil
	}
}
