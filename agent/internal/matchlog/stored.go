// Package matchlog keeps the record of a server's matches in its annotations. The record
// travels in the writes that change the server's state, so it costs none of its own, and
// any one version of a server describes itself. The package does no I/O.
//
// Transitions are in edit.go, and what others wrote is put right in mend.go. No edit can
// fail, and whatever is damaged is read as absent.
package matchlog

import (
	"encoding/json"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/internal/match"
)

// The stored form is JSON, with one value on each line of an annotation:
//
//	AnnotationMatchStart  the storedRequest that began the running match
//	AnnotationMatchJoins  its later storedRequests, oldest first
//	AnnotationMatchEnds   storedMatches, oldest first
//	AnnotationFailure     a storedFailure

type storedRequest struct {
	// At comes first, so that begins can find it without decoding. In a start it is the text
	// of AnnotationAllocatedAt. A join without it stands for earlier ones that were dropped.
	At string `json:"at,omitempty"`
	// Found comes second, for TimedFrom. It is when a match that had no record was given one.
	Found     string         `json:"found,omitempty"`
	Origin    string         `json:"origin,omitempty"`
	ID        string         `json:"request,omitempty"`
	Players   []storedPlayer `json:"players,omitempty"`
	Truncated bool           `json:"truncated,omitempty"`
}

type storedPlayer struct {
	ID        string                     `json:"id,omitempty"`
	Latencies map[string]metav1.Duration `json:"latencies,omitempty"`
}

type storedMatch struct {
	// ID ties the record to its server, so that a copy of a manifest has no past.
	ID    string          `json:"id"`
	Start storedRequest   `json:"start"`
	Joins []storedRequest `json:"joins,omitempty"`
	End   storedEnd       `json:"end"`
	// Contents is nil if the server ended with the match, and so still has them.
	Contents *contents `json:"contents,omitempty"`
}

type storedFailure struct {
	ID    string    `json:"id"`
	Stage string    `json:"stage"`
	End   storedEnd `json:"end"`
}

type storedEnd struct {
	At       string `json:"at"`
	Cause    string `json:"cause"`
	Message  string `json:"message,omitempty"`
	ExitCode *int32 `json:"exitCode,omitempty"`
	LogTail  string `json:"logTail,omitempty"`
}

// beforeTime starts every storedRequest that has a time.
const beforeTime = `{"at":"`

func encode[T storedRequest | storedMatch | storedFailure](value T) string {
	text, _ := json.Marshal(value) // plain data always encodes
	return string(text)
}

// decode passes over the lines that are damaged.
func decode[T storedRequest | storedMatch | storedFailure](text string) (values []T) {
	for line := range strings.Lines(text) {
		var value T
		if json.Unmarshal([]byte(line), &value) == nil {
			values = append(values, value)
		}
	}
	return values
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// parseTime refuses the years that a database may have no form for.
func parseTime(text string) (time.Time, bool) {
	t, err := time.Parse(time.RFC3339Nano, text)
	return t, err == nil && t.Year() >= 1970 && t.Year() < 2200
}

func isTime(text string) bool {
	_, ok := parseTime(text)
	return ok
}

func idOf(gs *agonesv1.GameServer, startedAt string) string {
	return match.ID(gs.Namespace, gs.Name, startedAt)
}

// begins reports whether the stored start is that of the match which began at a time.
func begins(gs *agonesv1.GameServer, at string) bool {
	rest, ok := strings.CutPrefix(gs.Annotations[agonesv1.AnnotationMatchStart], beforeTime)
	stored, _, _ := strings.Cut(rest, `"`)
	return ok && stored == at
}

// startOf returns the stored start, whichever match it is of.
func startOf(gs *agonesv1.GameServer) (storedRequest, bool) {
	starts := decode[storedRequest](gs.Annotations[agonesv1.AnnotationMatchStart])
	if len(starts) != 1 || !isTime(starts[0].At) {
		return storedRequest{}, false
	}
	return starts[0], true
}

// openMatch returns what is stored of the match that began at a time, and has no end yet.
func openMatch(gs *agonesv1.GameServer, at string) storedMatch {
	m := storedMatch{ID: idOf(gs, at), Start: storedRequest{At: at}}
	if start, ok := startOf(gs); ok && start.At == at {
		m.Start, m.Joins = start, decode[storedRequest](gs.Annotations[agonesv1.AnnotationMatchJoins])
	}
	return m
}

func endedMatches(gs *agonesv1.GameServer) []storedMatch {
	var own []storedMatch
	for _, m := range decode[storedMatch](gs.Annotations[agonesv1.AnnotationMatchEnds]) {
		if isTime(m.Start.At) && isTime(m.End.At) && m.ID == idOf(gs, m.Start.At) {
			own = append(own, m)
		}
	}
	return own
}

func set(gs *agonesv1.GameServer, key, value string) {
	metav1.SetMetaDataAnnotation(&gs.ObjectMeta, key, value)
}
