//go:build prometheus

package monitoring_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/regatta-dev/regatta/test/internal/rig"
)

const shipped = "observability/prometheus"

// config is a Prometheus configuration file.
type config struct {
	Global    map[string]any   `json:"global"`
	RuleFiles []string         `json:"rule_files,omitempty"`
	Jobs      []map[string]any `json:"scrape_configs"`
}

type targets struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels,omitempty"`
}

// loadConfig reads a shipped configuration, and changes only its targets and its pace.
func loadConfig(t *testing.T, name string, groups ...targets) config {
	var c config
	if err := yaml.UnmarshalStrict(readFile(t, shipped+"/"+name), &c); err != nil {
		t.Fatal(err)
	}
	c.Global["scrape_interval"], c.Global["evaluation_interval"] = "2s", "1s"
	for i, file := range c.RuleFiles {
		c.RuleFiles[i] = filepath.Join(rig.Root(), shipped, file)
	}
	delete(c.Jobs[0], "kubernetes_sd_configs")
	c.Jobs[0]["static_configs"] = groups
	return c
}

// prometheus is a real server.
type prometheus struct {
	t       *testing.T
	address string
}

func startPrometheus(t *testing.T, c config) prometheus {
	dir := t.TempDir()
	text, err := yaml.Marshal(c)
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "config.yaml"), text, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := exec.CommandContext(t.Context(), "prometheus", "--config.file=config.yaml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = dir, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v: run this with 'make test-prometheus'", err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it

	p := prometheus{t: t}
	rig.Eventually(t, func() error {
		said, err := os.ReadFile(log.Name())
		found := regexp.MustCompile(`msg="Listening on" .*address=(127\.0\.0\.1:\d+)`).FindSubmatch(said)
		if err != nil || found == nil {
			return fmt.Errorf("prometheus does not listen: %s", said)
		}
		p.address = string(found[1])
		return nil
	})
	return p
}

type sample struct {
	labels map[string]string
	value  float64
}

func (p prometheus) query(query string) ([]sample, error) {
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, "http://"+p.address+"/api/v1/query?query="+url.QueryEscape(query), nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var reply struct {
		Error string
		Data  struct {
			Result []struct {
				Metric map[string]string
				Value  [2]any
			}
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || reply.Error != "" {
		return nil, fmt.Errorf("%s: %s %s", query, response.Status, reply.Error)
	}
	var samples []sample
	for _, result := range reply.Data.Result {
		value, err := strconv.ParseFloat(fmt.Sprint(result.Value[1]), 64)
		if err != nil {
			return nil, err
		}
		samples = append(samples, sample{result.Metric, value})
	}
	return samples, nil
}

// await waits until a query has a result.
func (p prometheus) await(query string) {
	p.t.Helper()
	rig.Eventually(p.t, func() error {
		samples, err := p.query(query)
		if err == nil && len(samples) == 0 {
			err = fmt.Errorf("no result for %s", query)
		}
		return err
	})
}
