//go:build browser

package hub_test

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// browser is a headless Chromium with one tab. It speaks the DevTools protocol
// over a pipe: the few calls here do not repay compiling a driver's bindings.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	lastID   int
	session  string

	// What the tab has done, as of its last reply.
	requested  []string
	complaints []string
}

type params map[string]any

type devToolsMessage struct {
	ID     int
	Error  *struct{ Message string }
	Result json.RawMessage
	Method string
	Params json.RawMessage
}

// startBrowser fails the test, at its end, if a script threw or the page broke its own security policy.
func startBrowser(t *testing.T, flags ...string) *browser {
	t.Helper()
	program, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatalf("install Chromium, or set CHROMIUM to its path: %v", err)
	}
	profile := must(os.MkdirTemp("", "regatta-chromium")) //nolint:usetesting // a dying helper process may still write there, which must not fail the test
	flags = append(flags, "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile, "--no-first-run", "--disable-gpu", "--disable-quic",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // or it refuses to start
	}
	theirIn, commands := pipe(t)
	replies, theirOut := pipe(t)
	cmd := exec.CommandContext(t.Context(), program, flags...)
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{theirIn, theirOut}, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = theirIn.Close(), theirOut.Close()
	b := &browser{t: t, commands: commands, replies: replies, reader: bufio.NewReader(replies)}
	t.Cleanup(func() {
		_, _ = cmd.Wait(), os.RemoveAll(profile)
		for _, complaint := range b.complaints {
			t.Errorf("the browser complains: %s", complaint)
		}
	})

	tab := call[struct{ TargetID string }](b, "Target.createTarget", params{"url": "about:blank"})
	b.session = call[struct{ SessionID string }](b, "Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}).SessionID
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		b.do(domain+".enable", params{})
	}
	b.do("Emulation.setFocusEmulationEnabled", params{"enabled": true})
	b.resize(1360, 900)
	return b
}

func pipe(t *testing.T) (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	return reader, writer
}

func (b *browser) send(method string, arguments params) (json.RawMessage, error) {
	b.t.Helper()
	b.lastID++
	command := params{"id": b.lastID, "method": method, "params": arguments}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	must(b.commands.Write(append(must(json.Marshal(command)), 0)))
	_ = b.replies.SetReadDeadline(time.Now().Add(3 * time.Minute))
	for {
		text, err := b.reader.ReadBytes(0)
		if err != nil {
			b.t.Fatalf("Chromium did not answer %s: %v", method, err)
		}
		switch message := decode[devToolsMessage](bytes.TrimSuffix(text, []byte{0})); {
		case message.ID != b.lastID:
			b.note(message)
		case message.Error != nil:
			return nil, fmt.Errorf("%s: %s", method, message.Error.Message)
		default:
			return message.Result, nil
		}
	}
}

func (b *browser) note(event devToolsMessage) {
	switch event.Method {
	case "Network.requestWillBeSent":
		b.requested = append(b.requested, decode[struct{ Request struct{ URL string } }](event.Params).Request.URL)
	case "Runtime.exceptionThrown":
		b.complaints = append(b.complaints, string(event.Params))
	case "Log.entryAdded": // refusals and outages are the network's, and the tests cause them
		if entry := decode[struct {
			Entry struct{ Source, Level, Text string }
		}](event.Params).Entry; entry.Level == "error" && entry.Source != "network" {
			b.complaints = append(b.complaints, entry.Text)
		}
	}
}

func decode[T any](text []byte) (value T) {
	must(0, json.Unmarshal(text, &value))
	return value
}

func call[T any](b *browser, method string, arguments params) T {
	b.t.Helper()
	result, err := b.send(method, arguments)
	if err != nil {
		b.t.Fatal(err)
	}
	return decode[T](result)
}

func (b *browser) do(method string, arguments params) {
	b.t.Helper()
	call[struct{}](b, method, arguments)
}

func (b *browser) open(url string) { b.do("Page.navigate", params{"url": url}) }

func (b *browser) resize(width, height int) {
	b.do("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
}

// value returns what a script gives, as text. While a page loads, that may be an error's.
func (b *browser) value(script string) string {
	result, err := b.send("Runtime.evaluate", params{"returnByValue": true, "expression": "try { String(" + script + ") } catch (error) { String(error) }"})
	if err != nil {
		return err.Error()
	}
	return decode[struct{ Result struct{ Value string } }](result).Result.Value
}

func (b *browser) await(script string, holds func(string) bool, want string) {
	b.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		got := b.value(script)
		if holds(got) {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("%s\n got %.2000q\nwant %s", script, got, want)
		}
	}
}

func (b *browser) awaitValue(script, want string) {
	b.t.Helper()
	b.await(script, func(got string) bool { return got == want }, want)
}

// awaitText waits until an element is shown and reads so, with each run of white space as one space.
func (b *browser) awaitText(selector, want string) {
	b.t.Helper()
	script := fmt.Sprintf(`(e => e.checkVisibility() ? e.innerText.replace(/\s+/g, ' ') : '')(document.querySelector(%q))`, selector)
	b.await(script, func(got string) bool { return strings.Contains(got, want) }, "text with "+want)
}

// press presses keys by their names, such as "Tab" or "Control+End".
func (b *browser) press(keys ...string) {
	for _, key := range keys {
		key, control := strings.CutPrefix(key, "Control+")
		event := params{"key": key}
		if control {
			event["modifiers"] = 2
		}
		if code := map[string]int{"Tab": 9, "Enter": 13, " ": 32}[key]; code != 0 {
			event["windowsVirtualKeyCode"], event["text"] = code, string(rune(code))
		}
		for _, event["type"] = range []string{"keyDown", "keyUp"} {
			b.do("Input.dispatchKeyEvent", event)
		}
	}
}

func (b *browser) write(text string) { b.do("Input.insertText", params{"text": text}) }

// photograph saves the page in the folder $SCREENSHOTS, if that is set.
func (b *browser) photograph(name string) {
	if dir := os.Getenv("SCREENSHOTS"); dir != "" {
		image := call[struct{ Data []byte }](b, "Page.captureScreenshot", params{"captureBeyondViewport": true})
		must(0, os.WriteFile(filepath.Join(dir, name+".png"), image.Data, 0o600))
	}
}
