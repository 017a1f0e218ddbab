package process

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/kubelet"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/proc"
)

type container struct {
	*proc.Group
	spec    *corev1.Container
	network *network
	// The run's log is the part of logFile from logStart on.
	logFile  string
	logStart int64
	// run returns a command that runs the container's program again, with other arguments.
	run func(ctx context.Context, arguments []string) *exec.Cmd
}

func (c *container) ExitCode() int32 { return int32(c.Wait().Code) }

func (c *container) LogEnd(size int) string {
	file, err := os.Open(c.logFile)
	if err != nil {
		return "Error on reading termination message from logs: " + err.Error() // as a kubelet says
	}
	defer file.Close()
	start, text := max(c.logStart, sizeOf(c.logFile)-int64(size)), make([]byte, size)
	n, _ := file.ReadAt(text, start) // a short log ends in io.EOF
	return string(text[:n])
}

// sizeOf is 0 for a file that is missing.
func sizeOf(name string) int64 {
	info, err := os.Stat(name)
	if err != nil {
		return 0
	}
	return info.Size()
}

func (c *container) Probe(ctx context.Context, probe *corev1.Probe) error {
	switch {
	case !runnable(c.spec, probe):
		return nil // see noteOmissions
	case probe.Exec != nil:
		return c.run(ctx, probe.Exec.Command[1:]).Run()
	case probe.HTTPGet != nil:
		return get(ctx, c.address(probe.HTTPGet.Port), probe.HTTPGet)
	default:
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", c.address(probe.TCPSocket.Port))
		if err != nil {
			return err
		}
		return connection.Close()
	}
}

// runnable admits only the sidecar's exec probes, which run its own program.
func runnable(spec *corev1.Container, probe *corev1.Probe) bool {
	return probe.HTTPGet != nil || probe.TCPSocket != nil || probe.Exec != nil && spec.Name == kubelet.SidecarName
}

func (c *container) address(port intstr.IntOrString) string {
	number := port.IntVal
	for _, declared := range c.spec.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			number = declared.ContainerPort
		}
	}
	return net.JoinHostPort(loopback, strconv.Itoa(int(c.network.actual(number))))
}

func get(ctx context.Context, address string, action *corev1.HTTPGetAction) error {
	url := strings.ToLower(string(action.Scheme)) + "://" + address + "/" + strings.TrimPrefix(action.Path, "/")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	for _, header := range action.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	// As a kubelet does: a new connection each time, and no check of the certificate.
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("get %s: %s", url, response.Status)
	}
	return nil
}

// noteOmissions says in the container's log what of its spec is not carried
// out. Commands written for the inside of an image are not safe to run outside it.
func noteOmissions(spec *corev1.Container, logFile string) error {
	var notes string
	if slices.ContainsFunc([]*corev1.Probe{spec.StartupProbe, spec.LivenessProbe, spec.ReadinessProbe},
		func(p *corev1.Probe) bool { return p != nil && !runnable(spec, p) }) {
		notes += "sandbox: exec and gRPC probes are not run, and count as passed\n"
	}
	if hooks := spec.Lifecycle; hooks != nil && (hooks.PostStart != nil || hooks.PreStop != nil && hooks.PreStop.Sleep == nil) {
		notes += "sandbox: lifecycle hooks are not run, except a preStop sleep\n"
	}
	if notes == "" {
		return nil
	}
	log, err := os.OpenFile(logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = log.WriteString(notes)
	return errors.Join(err, log.Close())
}

// Images maps image names to the commands that stand in for them.
type Images map[string][]string

// command prefers the most exact name: the whole reference, then the
// repository, then each of those without its registry and path.
func (images Images) command(reference string) ([]string, bool) {
	undigested, _, _ := strings.Cut(reference, "@")
	registry, tagged := path.Split(undigested)
	name, _, _ := strings.Cut(tagged, ":")
	for _, key := range []string{reference, undigested, registry + name, tagged, name} {
		if command, ok := images[key]; ok {
			return command, true
		}
	}
	return nil, false
}

// SplitCommand splits at spaces outside quotes. It expands nothing.
func SplitCommand(line string) ([]string, error) {
	var words []string
	var word strings.Builder
	var quote rune
	inWord := false
	for _, r := range line + " " {
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote, inWord = r, true
		case quote != 0 || !unicode.IsSpace(r):
			word.WriteRune(r)
			inWord = true
		case inWord:
			words, inWord = append(words, word.String()), false
			word.Reset()
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed")
	}
	if len(words) == 0 {
		return nil, errors.New("the command is empty")
	}
	return words, nil
}
