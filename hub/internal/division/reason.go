package division

import (
	"fmt"
	"strconv"
	"strings"
)

func (p *pool) explain(m *member, size Size) string {
	if m.Closed {
		return "takes no share"
	}
	parts := make([]string, 0, 4)
	if m.region.name != "" {
		var sum int64
		for _, r := range p.regions {
			if len(r.tiers) > 0 {
				sum += r.weight
			}
		}
		parts = append(parts, fmt.Sprintf("region %s has %d of %d", m.region.name, m.region.weight, sum))
	}
	parts = append(parts, m.explainRank(size))
	if m.target.MinBuffer > 0 && size.Buffer == m.target.MinBuffer {
		parts = append(parts, "at its minBuffer")
	}
	switch limit := m.target.MaxReplicas; {
	case m.Fits != nil:
		parts = append(parts, fmt.Sprintf("full: only %d Pods can be scheduled", *m.Fits))
	case m.Allocated > 0 && m.Allocated >= size.Max && size.Max > 0:
		parts = append(parts, "full: at its maximum")
	case limit != nil && size.Max == *limit:
		parts = append(parts, fmt.Sprintf("limited to %d", *limit))
	}
	return strings.Join(parts, "; ")
}

func (m *member) explainRank(size Size) string {
	weight := "weight " + strconv.FormatInt(m.weight, 10) + " of " + strconv.FormatInt(m.tierWeight, 10)
	switch {
	case m.inFirstTier() && m.target.Tier == 0:
		return weight
	case m.inFirstTier():
		return fmt.Sprintf("tier %d, with no lower tier open; %s", m.target.Tier, weight)
	case size.Min > 0 || size.Buffer > m.target.MinBuffer:
		return fmt.Sprintf("tier %d takes the overflow; %s", m.target.Tier, weight)
	default:
		return fmt.Sprintf("tier %d stands by", m.target.Tier)
	}
}
