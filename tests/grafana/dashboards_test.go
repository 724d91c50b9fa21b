// Holds the dashboards to the types that Grafana publishes. An unknown field fails.
package grafana

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/tempo"
)

type strict interface{ UnmarshalJSONStrict([]byte) error }

func read(into strict, text []byte) error {
	// With nothing wrong it gives an empty list of errors, which is not nil.
	if err := into.UnmarshalJSONStrict(text); err != nil && err.Error() != "" {
		return err
	}
	return nil
}

func check(text string) error {
	var board dashboard.Dashboard
	if err := read(&board, []byte(text)); err != nil {
		return err
	}
	var tree any
	if err := json.Unmarshal([]byte(text), &tree); err != nil {
		return err
	}
	return errors.Join(board.Validate(), checkQueries(tree))
}

// The dashboard's own check takes any query, so each is held to its data source's type here.
func checkQueries(tree any) (problems error) {
	switch node := tree.(type) {
	case []any:
		for _, item := range node {
			problems = errors.Join(problems, checkQueries(item))
		}
	case map[string]any:
		targets, _ := node["targets"].([]any)
		for _, target := range targets {
			var query strict = &prometheus.Dataquery{}
			if node["datasource"].(map[string]any)["type"] == "tempo" {
				query = &tempo.Dataquery{}
			}
			text, _ := json.Marshal(target)
			problems = errors.Join(problems, read(query, text))
		}
		problems = errors.Join(problems, checkQueries(node["panels"]))
	}
	return problems
}

func TestDashboardsFitGrafanasTypes(t *testing.T) {
	plugins.RegisterDefaultPlugins()
	for _, name := range []string{"overview", "application", "teams"} {
		text, err := os.ReadFile("../../dashboards/" + name + ".json")
		if err == nil {
			err = check(string(text))
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
		for _, field := range []string{"gridPos", "legendFormat", "tableType", "refresh", "exemplar"} {
			misspelt := strings.ReplaceAll(string(text), `"`+field+`"`, `"misspelt"`)
			// The dashboard of teams shows no traces.
			isAbsent := name == "teams" && (field == "tableType" || field == "exemplar")
			if !isAbsent && check(misspelt) == nil {
				t.Errorf("%s: a misspelt %s goes unnoticed", name, field)
			}
		}
	}
}
