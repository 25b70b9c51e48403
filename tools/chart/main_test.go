package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheChartShowsTheTable(t *testing.T) {
	want, err := generate()
	require.NoError(t, err)
	got, err := os.ReadFile(chartPath)
	require.NoError(t, err)
	require.Equal(t, want, string(got), "run go generate ./tools/chart")
}

func TestEachRouteWithARatioIsDrawn(t *testing.T) {
	routes, err := readRoutes(header + "\n|---|\n| A & B | P | 2.10 (1.90–2.30) | 3.2 | 40 |\n| C | P | | | 50 |\n\nText.")
	require.NoError(t, err)
	require.Equal(t, []route{{"A & B", "2.10", "3.2"}}, routes)
	require.Contains(t, draw(routes), ">A &amp; B<")

	_, err = readRoutes("no table")
	require.Error(t, err)
}
