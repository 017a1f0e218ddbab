package view

import (
	"maps"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// maxSharedLabels bounds what is kept of fleets that are gone.
const maxSharedLabels = 4096

// sharedLabels holds each fleet's latest template labels. Most clusters report
// the same ones, and a map for each would be a tenth of a large hub's memory.
type sharedLabels map[Key]map[string]string

// share replaces a report's labels with an equal map, if it holds one. Nobody may have read the report yet.
func (s sharedLabels) share(key Key, report *hubv1.FleetCounts) {
	for _, revision := range report.GetRevisions() {
		if known, ok := s[key]; ok && maps.Equal(known, revision.GetLabels()) {
			revision.Labels = known
			continue
		}
		if len(s) >= maxSharedLabels {
			clear(s)
		}
		s[key] = revision.GetLabels()
	}
}
