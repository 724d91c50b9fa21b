// Holds the dashboards to the types that Grafana publishes. An unknown field fails.
package grafana

import (
	"os"
	"strings"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

func check(text string) error {
	var board dashboard.Dashboard
	if err := board.UnmarshalJSONStrict([]byte(text)); err != nil {
		return err
	}
	return board.Validate()
}

func TestDashboardsFitGrafanasTypes(t *testing.T) {
	plugins.RegisterDefaultPlugins()
	for _, name := range []string{"overview", "application"} {
		text, err := os.ReadFile("../../dashboards/" + name + ".json")
		if err == nil {
			err = check(string(text))
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
		for _, field := range []string{"gridPos", "legendFormat", "tableType", "refresh"} {
			if check(strings.ReplaceAll(string(text), `"`+field+`"`, `"misspelt"`)) == nil {
				t.Errorf("%s: a misspelt %s goes unnoticed", name, field)
			}
		}
	}
}
