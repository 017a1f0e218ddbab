package matches_test

import (
	"bufio"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// as returns the flag that has the CLI act in a role.
func (s studio) as(role, namespace string) string {
	s.t.Helper()
	file := filepath.Join(s.t.TempDir(), "token")
	s.must(os.WriteFile(file, []byte(sandbox.CLI(s.t, "token", "create", role+"-"+namespace, "--role", role, "-n", namespace)), 0o600))
	return "--token-file=" + file
}

func TestEndingAMatchSparesTheNextOneOnItsServer(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	s.fleet("us", "arena", 1)
	operator := s.as("operate", s.ns)
	first := s.allocate("arena")
	await := s.watch()
	await(first.GetMatchId() + `.*RUNNING`)
	s.tell(first, "READY")
	second := s.allocate("arena")
	if second.GetGameServerName() != first.GetGameServerName() || second.GetMatchId() == first.GetMatchId() {
		t.Fatalf("want two matches on one server, and got {%v} and {%v}", first, second)
	}

	says(t, sandbox.CLI(t, "match", "end", first.GetMatchId(), operator), `already ended.*FINISHED`)
	says(t, s.kubectl("us", "get", "gameserver", second.GetGameServerName()), ` Allocated `)

	says(t, sandbox.CLI(t, "match", "end", second.GetMatchId(), "--reason", "stuck in the lobby", operator), `^Ended `)
	await(second.GetMatchId() + `.*OPERATOR`)
	says(t, s.ended(second.GetMatchId()).GetEnd().GetMessage(), `operate-`+s.ns, `stuck in the lobby`)
	says(t, sandbox.CLI(t, "match", "end", second.GetMatchId(), operator), `already ended.*OPERATOR`)
	s.kubectl("us", "wait", "pod", second.GetGameServerName(), "--for=delete", "--timeout=2m")

	audited := func(line string) bool {
		return strings.Contains(line, second.GetMatchId()) && strings.Contains(line, "operate-"+s.ns) && strings.Contains(line, "stuck in the lobby")
	}
	if !slices.ContainsFunc(strings.Split(sandbox.Logs(t, hub), "\n"), audited) {
		t.Error("no line of the hub's log says who ended the match, and why")
	}
}

// watch runs "regatta get matches -w". The function that it returns reads on to a line that fits a pattern.
func (s studio) watch() (await func(pattern string)) {
	s.t.Helper()
	cmd := sandbox.Command(s.t, "get", "matches", "-n", s.ns, "-w")
	stdout, err := cmd.StdoutPipe()
	s.must(err)
	s.must(cmd.Start())
	giveUp := time.AfterFunc(rig.Timeout, func() { _ = cmd.Process.Kill() })
	s.t.Cleanup(func() { giveUp.Stop(); _ = cmd.Wait() }) // it is killed when the test ends
	lines := bufio.NewScanner(stdout)
	return func(pattern string) {
		s.t.Helper()
		for wanted := regexp.MustCompile(pattern); !wanted.MatchString(lines.Text()); {
			if !lines.Scan() {
				s.t.Fatalf("the watch ended before it showed %s", pattern)
			}
		}
	}
}

func TestEachRoleSeesItsPartAndAGamesTextStaysText(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	// It clears the screen, sets the title, overwrites its line, runs right to left, and has a NUL, bad UTF-8 and SQL.
	s.fleet("eu", "arena", 1, seating("ada-lovelace"),
		printing(`last-words \033[2J \033]0;owned\007 \r \302\233 \342\200\256 \000 \377 '); DROP TABLE matches; --\n`))
	server := s.allocate("arena", "--annotation", "password=hunter2", "--request-id", "m-42\x1b[2J")
	id, view, allocate, operate := server.GetMatchId(), s.as("view", s.ns), s.as("allocate", s.ns), s.as("operate", s.ns)
	stranger := s.as("operate", sandbox.Namespace(t))

	for _, refused := range [][]string{
		{"match", "end", id, view},
		{"match", "end", id, allocate},
		{"match", "end", id, stranger},
		{"match", "describe", id, stranger},
		{"get", "matches", "--player", "ada-lovelace", view},
		{"cluster", "cordon", "eu", operate},
	} {
		if output, err := sandbox.TryCLI(t, refused...); err == nil {
			t.Errorf("regatta %q succeeded:\n%s", refused, output)
		} else {
			says(t, err.Error(), `needs (operate|allocate)|does not have the role|no match`)
		}
	}

	private, log := []string{server.GetAddress(), "ada-lovelace", "hunter2"}, []string{"last-words", "DROP TABLE matches"}
	s.wantShown(id, view, nil, private)
	s.tell(server, "CRASH 3")
	s.ended(id, logged(log[0]), func(m *hubv1.Match) bool { return m.GetEnd().GetCause() == hubv1.End_CRASHED })
	s.wantShown(id, view, []string{"CRASHED"}, slices.Concat(private, log))
	s.wantShown(id, allocate, private, log)
	s.wantShown(id, operate, slices.Concat(private, log), nil)
	s.wantPlain(sandbox.CLI(t, "get", "matches", "--ended", "-n", s.ns))
	says(t, s.wantPlain(sandbox.CLI(t, "get", "failures", "--each", "--logs", "-n", s.ns)), log...)
}

// wantShown checks a match's story in every format.
func (s studio) wantShown(id, role string, shown, hidden []string) {
	s.t.Helper()
	for _, format := range []string{"table", "json", "yaml"} {
		story := s.wantPlain(sandbox.CLI(s.t, "match", "describe", id, role, "-o", format))
		for _, text := range slices.Concat(shown, hidden) {
			if want := slices.Contains(shown, text); strings.Contains(strings.Join(strings.Fields(story), " "), text) != want {
				s.t.Errorf("whether %s is shown %q should be %t:\n%s", role, text, want, story)
			}
		}
	}
}

func (s studio) wantPlain(output string) string {
	s.t.Helper()
	if !utf8.ValidString(output) || strings.ContainsFunc(output, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
		s.t.Errorf("this could steer a terminal: %q", output)
	}
	return output
}
