package policyapi

import (
	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/placer"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// Reports describes every GlobalFleet, without its spec. It checks no namespace:
// that is for whoever passes them on.
func (s *Service) Reports() []*hubv1.GlobalFleet {
	w := s.world()
	var reports []*hubv1.GlobalFleet
	for _, key := range w.GlobalFleets() {
		reports = append(reports, placer.Describe(w, key))
	}
	return reports
}

// FolderProblem says why the policy folder is not being applied, as far as the caller may know.
func (s *Service) FolderProblem(caller auth.Caller) string { return s.Folder.problemFor(caller) }
