package policies

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/lru"
)

// Active reports whether the schedule is in force at a time.
func (s *Schedule) Active(at time.Time) bool {
	if at.Before(s.Start.Time) || s.Over(at) {
		return false
	}
	if s.Cron == "" {
		return true
	}
	r, err := recurrenceOf(s.Cron, s.Timezone)
	if err != nil {
		return false // Load lets no such schedule through
	}
	fired := r.firings.Next(at.Add(-s.Duration.Duration).In(r.zone))
	return !fired.IsZero() && !fired.After(at)
}

// recurrence is a parsed cron line and time zone.
type recurrence struct {
	firings cron.Schedule
	zone    *time.Location
}

// recurrences spares Active from reading the zone's file each time. The parsed form cannot
// live in a Schedule, which is plain data that is decoded anew with every stored placement.
var recurrences = lru.New(1024)

func recurrenceOf(line, zoneName string) (recurrence, error) {
	key := [2]string{line, zoneName}
	if known, ok := recurrences.Get(key); ok {
		return known.(recurrence), nil
	}
	firings, cronErr := parseCron(line)
	zone, zoneErr := loadZone(zoneName)
	if err := errors.Join(cronErr, zoneErr); err != nil {
		return recurrence{}, err
	}
	parsed := recurrence{firings: firings, zone: zone}
	recurrences.Add(key, parsed)
	return parsed, nil
}

// Over reports whether the schedule has ended for good.
func (s *Schedule) Over(at time.Time) bool {
	return !s.End.IsZero() && !at.Before(s.End.Time)
}

// During returns the capacity in force while s is active.
func (c Capacity) During(s *Schedule) Capacity {
	return Capacity{
		Buffer:      cmp.Or(s.Buffer, c.Buffer),
		MinReplicas: *cmp.Or(s.MinReplicas, &c.MinReplicas),
		MaxReplicas: *cmp.Or(s.MaxReplicas, &c.MaxReplicas),
	}
}

func parseCron(spec string) (cron.Schedule, error) {
	switch {
	case strings.Contains(spec, "TZ"):
		return nil, errors.New("give the zone in timezone instead")
	case strings.HasPrefix(spec, "@every"):
		return nil, errors.New("@every names no time of day")
	}
	return cron.ParseStandard(spec)
}

func loadZone(name string) (*time.Location, error) {
	if name == "Local" {
		return nil, errors.New("it would differ from cluster to cluster")
	}
	return time.LoadLocation(name)
}

func (c Capacity) checkSchedules(ch *checker, path *field.Path) {
	if !ch.require(len(c.Schedules) <= maxSchedules, path, "has %d entries; the limit is %d", len(c.Schedules), maxSchedules) {
		return
	}
	for i := range c.Schedules {
		s, at := &c.Schedules[i], path.Index(i)
		ch.name(at.Child("name"), s.Name, validation.IsDNS1123Label)
		first := slices.IndexFunc(c.Schedules, func(other Schedule) bool { return other.Name == s.Name })
		ch.require(first == i, at.Child("name"), "%q is used twice", s.Name)
		ch.require(s.Buffer != nil || s.MinReplicas != nil || s.MaxReplicas != nil, at,
			"changes nothing: give buffer, minReplicas or maxReplicas")
		s.checkPeriod(ch, at)
		c.During(s).checkBuffered(ch, at)
	}
}

func (s *Schedule) checkPeriod(c *checker, path *field.Path) {
	c.require(s.End.IsZero() || s.End.After(s.Start.Time), path.Child("end"), "must be after start")
	if s.Cron == "" {
		c.require(!s.Start.IsZero() || !s.End.IsZero(), path, "is always active: give start, end or cron")
		c.require(s.Duration.Duration == 0, path.Child("duration"), "needs cron; for a single period, give end")
		c.require(s.Timezone == "", path.Child("timezone"), "needs cron; start and end carry their own offset")
		return
	}
	c.require(s.Duration.Duration > 0, path.Child("duration"), "must be above 0 with cron")
	if _, err := loadZone(s.Timezone); err != nil {
		c.fail(path.Child("timezone"), fmt.Sprintf("%q is not a zone such as Europe/Paris: %v", s.Timezone, err))
	}
	firings, err := parseCron(s.Cron)
	if err != nil {
		c.fail(path.Child("cron"), fmt.Sprintf("%q is not a cron line such as \"0 18 * * FRI\": %v", s.Cron, err))
		return
	}
	c.require(!firings.Next(time.Unix(0, 0).UTC()).IsZero(), path.Child("cron"), "%q never fires", s.Cron)
}
