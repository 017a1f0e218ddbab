package monitoring_test

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

type rule struct {
	Record, Alert, Expr string
	Annotations         struct{ Summary, Runbook string }
}

func rules(t *testing.T) (all []rule) {
	for _, name := range []string{"hub", "agent"} {
		var file struct{ Groups []struct{ Rules []rule } }
		if err := yaml.Unmarshal(readFile(t, "observability/prometheus/rules/"+name+".yaml"), &file); err != nil {
			t.Fatal(err)
		}
		for _, group := range file.Groups {
			all = append(all, group.Rules...)
		}
	}
	return all
}

// dashboardQueries returns every query of the dashboards, with the variables filled in.
func dashboardQueries(t *testing.T) (queries []string) {
	fill := strings.NewReplacer("$cluster", "eu|us", "$namespace", ".*", "$fleet", ".*", "$__rate_interval", "1m").Replace
	for _, name := range []string{"global", "cluster"} {
		var dashboard struct {
			Templating struct {
				List []struct{ Type, Query string }
			}
			Panels []struct {
				Type, Title string
				Targets     []struct{ Expr string }
			}
		}
		if err := json.Unmarshal(readFile(t, "observability/grafana/"+name+".json"), &dashboard); err != nil {
			t.Fatal(err)
		}
		for _, variable := range dashboard.Templating.List {
			if variable.Type == "query" {
				queries = append(queries, fill(regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).ReplaceAllString(variable.Query, `count by ($2) ($1)`)))
			}
		}
		for _, panel := range dashboard.Panels {
			if len(panel.Targets) == 0 && panel.Type != "row" {
				t.Errorf("the panel %q has no query", panel.Title)
			}
			for _, target := range panel.Targets {
				queries = append(queries, fill(target.Expr))
			}
		}
	}
	return queries
}

var (
	quoted     = regexp.MustCompile(`"[^"]*"`)
	labelLists = regexp.MustCompile(`\{[^}]*\}|\b(?:by|on|ignoring|group_left) \([^)]*\)`)
	operators  = regexp.MustCompile(`\[\w+\]|\b(?:and|or|unless|group_left)\b|\w+ *\(`)
	identifier = regexp.MustCompile(`\b[a-z_][\w:]*`)
	keyword    = regexp.MustCompile(`^(?:by|on|ignoring|group_left) `)
)

// namesIn returns the metrics and the labels that a query names.
func namesIn(query string) (metrics, labels []string) {
	query = labelLists.ReplaceAllStringFunc(quoted.ReplaceAllString(query, ""), func(list string) string {
		labels = append(labels, identifier.FindAllString(keyword.ReplaceAllString(list, ""), -1)...)
		return ""
	})
	return identifier.FindAllString(operators.ReplaceAllString(query, ""), -1), labels
}

// series returns the labels of every series that Regatta, its libraries or Prometheus provide.
func series(t *testing.T) map[string][]string {
	known := map[string][]string{
		"up":                            {"clustername"},
		"process_cpu_seconds_total":     {"clustername"},
		"process_resident_memory_bytes": {"clustername"},

		"controller_runtime_reconcile_errors_total": {"clustername", "controller"},
	}
	shapes := reference(t, "Hub")
	maps.Copy(shapes, reference(t, "Agent"))
	for name, s := range shapes {
		if s.Type == "histogram" {
			known[name+"_bucket"], known[name+"_sum"], known[name+"_count"] = append(s.Labels, "le"), s.Labels, s.Labels
		} else {
			known[name] = s.Labels
		}
	}
	return known
}

func TestRulesAndDashboardsNameOnlyWhatIsExported(t *testing.T) {
	known := series(t)
	check := func(query string) (available []string) {
		metrics, labels := namesIn(query)
		if len(metrics) == 0 {
			t.Errorf("no metric in %s", query)
		}
		available = []string{"job", "instance"}
		for _, name := range metrics {
			if _, ok := known[name]; !ok {
				t.Errorf("no metric %s, in %s", name, query)
			}
			available = append(available, known[name]...)
		}
		for _, label := range labels {
			if !slices.Contains(available, label) {
				t.Errorf("no label %s, in %s", label, query)
			}
		}
		return available
	}
	for _, r := range rules(t) {
		if labels := check(r.Expr); r.Record != "" {
			known[r.Record] = labels
		}
	}
	for _, query := range dashboardQueries(t) {
		check(query)
	}
}

func TestEveryAlertHasARunbookAndATest(t *testing.T) {
	manual := string(readFile(t, "docs/reference/alerts.md"))
	tests := string(readFile(t, "observability/prometheus/testdata/hub.yaml")) + string(readFile(t, "observability/prometheus/testdata/agent.yaml"))
	alerts := slices.DeleteFunc(rules(t), func(r rule) bool { return r.Alert == "" })
	for _, r := range alerts {
		if r.Annotations.Summary == "" || r.Annotations.Runbook == "" || !strings.Contains(manual, "\n### "+r.Alert+"\n") {
			t.Errorf("%s needs a summary, a runbook and a section in docs/reference/alerts.md", r.Alert)
		}
		if !strings.Contains(tests, `alertname="`+r.Alert+`"`) {
			t.Errorf("no test makes %s fire", r.Alert)
		}
	}
	if sections := strings.Count(manual, "\n### "); sections != len(alerts) {
		t.Errorf("docs/reference/alerts.md has %d sections for %d alerts", sections, len(alerts))
	}
}
