package rig

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// evidenceLines bounds each thing that a failed test prints.
const evidenceLines = 40

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// uniqueName is a DNS label that recalls the test.
func uniqueName(t testing.TB) string {
	name := notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	return strings.TrimLeft(strings.TrimRight(name[:min(len(name), 24)], "-")+"-"+strings.ToLower(rand.Text()[:6]), "-")
}

// Namespace gives the test a namespace of its own in every cluster. If the
// test fails, what is in it and the log lines that name it are printed.
func (s *Sandbox) Namespace(t testing.TB) string {
	t.Helper()
	name := uniqueName(t)
	for _, c := range s.clusters {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		must(t, c.Create(t.Context(), namespace))
		t.Cleanup(func() {
			if t.Failed() {
				c.printEvidence(t, name)
			}
			if err := c.Delete(contextOf(t), namespace); client.IgnoreNotFound(err) != nil {
				t.Logf("namespace %s stays in %s: %v", name, c.Name, err)
			}
		})
	}
	for _, c := range s.clusters {
		Eventually(t, func() error {
			return c.Get(t.Context(), client.ObjectKey{Namespace: name, Name: "default"}, &corev1.ServiceAccount{})
		})
	}
	t.Cleanup(func() {
		if t.Failed() {
			s.printLogs(t, name)
		}
	})
	return name
}

func (c *Cluster) printEvidence(t testing.TB, namespace string) {
	for _, kinds := range []string{"fleetautoscalers,fleets,gameserversets,gameservers,pods", "events"} {
		output, err := c.TryKubectl(t, "", "get", kinds, "--namespace="+namespace, "--request-timeout=10s")
		if err != nil {
			output = err.Error()
		}
		t.Logf("%s in %s:\n%s", kinds, c.Name, lastLines(output, ""))
	}
}

func (s *Sandbox) printLogs(t testing.TB, namespace string) {
	t.Logf("hubs and agents:\n%s", lastLines(s.Logs(t, ""), namespace))
	logs, _ := s.control.Logs(namespace) // simulated Pods have none
	var text strings.Builder
	for _, log := range logs {
		fmt.Fprintf(&text, "[%s]\n", log.Name)
		if err := log.Copy(contextOf(t), &text, 5, false); err != nil {
			fmt.Fprintln(&text, err)
		}
	}
	if len(logs) > 0 {
		t.Logf("containers:\n%s", lastLines(text.String(), ""))
	}
}

func lastLines(text, containing string) string {
	var lines []string
	for line := range strings.Lines(text) {
		if strings.Contains(line, containing) {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines[max(0, len(lines)-evidenceLines):], "")
}
