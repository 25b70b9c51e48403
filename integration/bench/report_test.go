package bench

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A result is a row of the report. Its sample has the median time and the highest peak.
type result struct {
	sample
	name     string
	baseline time.Duration
	ratios   []float64
	bar      float64
	// cpuRatios are reported only if they have a bar.
	cpuRatios []float64
	cpuBar    float64
	// memoryBar is the usual one if it is 0.
	memoryBar       float64
	sling, pgcopydb sample
	misses          []string
}

var report []result

// promised are the routes that a whole run must measure, and whether Sling has them too.
var promised = map[string]bool{
	"RoutePostgresToPostgres/first_load":                       true,
	"RoutePostgresToPostgres/image_to_image":                   false,
	"RoutePostgresToPostgres/overwriting":                      false,
	"RoutePostgresToPostgres/under_a_view,_no_row_changed":     false,
	"RoutePostgresToPostgres/under_a_view,_nine_in_10_changed": false,
	"RoutePostgresToFile/jsonl":                                true,
	"RoutePostgresToFile/csv":                                  true,
	"RoutePostgresToIceberg":                                   false,
	"RouteCSVToPostgres":                                       true,
	"RoutePostgresToSQLite":                                    true,
	"RouteMariaDB/from_Postgres":                               true,
	"RouteMariaDB/to_Postgres":                                 true,
	"RouteWorkers/Postgres_to_Postgres":                        false,
	"RouteRelayAlone/declared":                                 false,
	"RouteRelayAlone/learnt":                                   false,
}

func TestMain(m *testing.M) {
	code := m.Run()
	testenv.Cleanup()
	printReport()
	if chosen := flag.Lookup("test.bench").Value.String(); chosen == "." || chosen == "Route" {
		for name, withSling := range promised {
			if !slices.ContainsFunc(report, func(r result) bool { return r.name == name && (r.sling.took > 0 || !withSling || !haveSling) }) {
				fmt.Println("NOT MEASURED:", name)
				code = 1
			}
		}
	}
	os.Exit(code)
}

func (r *result) missIf(missed bool, what string) {
	if missed {
		r.misses = append(r.misses, what)
	}
}

// record adds the row to the report, and fails the benchmark if it misses a bar.
func (r result) record(b *testing.B) {
	b.Helper()
	r.name = strings.TrimPrefix(b.Name(), "Benchmark")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(r.peak, "peak-MiB")
	if r.ratios != nil {
		b.ReportMetric(median(r.ratios), "ratio")
		r.missIf(r.bar != noBar && median(r.ratios) > r.bar, "time")
	}
	r.missIf(r.peak > cmp.Or(r.memoryBar, memoryBar), "memory")
	r.missIf(r.cpuBar != noBar && median(r.cpuRatios) > r.cpuBar, "CPU")
	report = append(report, r)
	if r.misses != nil {
		b.Errorf("MISS: %s; ratios %.2f, peak %.0f MiB", strings.Join(r.misses, ", "), r.ratios, r.peak)
	}
}

// remarks returns the figures that few rows have.
func (r result) remarks() string {
	var remarks []string
	if r.cpuBar != noBar {
		remarks = append(remarks, fmt.Sprintf("CPU %.2f (bar %v)", median(r.cpuRatios), r.cpuBar))
	}
	if r.pgcopydb.took > 0 {
		remarks = append(remarks, fmt.Sprintf("pgcopydb %.2f", r.pgcopydb.took.Seconds()/r.baseline.Seconds()))
	}
	return strings.Join(remarks, ", ")
}

func printReport() {
	if report == nil {
		return
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\nBENCHMARK\tBASELINE\tLIGHTER\tRATIO\tBAR\tPEAK MiB\tSLING\tITS PEAK\tALSO\tMISSES")
	for _, r := range report {
		baseline, ratio, bar, sling := "-", "-", "-", "-\t-"
		if r.ratios != nil {
			baseline = fmt.Sprintf("%.3fs", r.baseline.Seconds())
			ratio = fmt.Sprintf("%.2f (%.2f–%.2f)", median(r.ratios), slices.Min(r.ratios), slices.Max(r.ratios))
		}
		if r.bar != noBar {
			bar = fmt.Sprint(r.bar)
		}
		if r.sling.took > 0 {
			sling = fmt.Sprintf("%.1f\t%.0f", r.sling.took.Seconds()/r.baseline.Seconds(), r.sling.peak)
		}
		fmt.Fprintf(w, "%s\t%s\t%.3fs\t%s\t%s\t%.0f\t%s\t%s\t%s\n", r.name, baseline, r.took.Seconds(), ratio, bar, r.peak, sling, r.remarks(), strings.Join(r.misses, ", "))
	}
	_ = w.Flush()
}
