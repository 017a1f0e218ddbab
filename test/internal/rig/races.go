package rig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// raceVariable has each program that was built with -race write its reports to a file
// beside the sandbox's folder. It writes them as it finds them, so a kill loses none.
func raceVariable(dir string) string { return "GORACE=atexit_sleep_ms=0 log_path=" + dir + ".race" }

// raceReports returns all those reports as an error.
func raceReports(dir string) error {
	files, err := filepath.Glob(dir + ".race.*")
	for _, file := range files {
		report, readErr := os.ReadFile(file)
		err = errors.Join(err, readErr, fmt.Errorf("a program has a data race, reported in %s:\n%s", file, report))
	}
	return err
}
