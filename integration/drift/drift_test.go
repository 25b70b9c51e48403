package drift

import (
	"cmp"
	"os"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// quickSequences is how many are played if DRIFT_SEQUENCES is not set.
const quickSequences = 24

// TestDrift plays sequences, goes on past those that fail, and reports them in groups. See `make drift`.
//
//	DRIFT_SEQUENCES  how many to play
//	DRIFT_SKIP       how many of them to leave out at the start
//	DRIFT_SEED       which ones
//	DRIFT_ONLY       words that each must have or lack, such as "mysql upsert -truncate"
//	DRIFT_REPLAY     sequences to play in their place, as a failure prints them, with ";" between them
func TestDrift(t *testing.T) {
	sequences := chosenSequences(t)
	isReplay := os.Getenv("DRIFT_REPLAY") != ""
	// A run spends about half of its time waiting for other processes.
	workers := min(2*runtime.NumCPU(), len(sequences))
	rigs := startRigs(t, workers, sequences)
	report := newReport()

	queue := make(chan sequence)
	var playing sync.WaitGroup
	for _, rig := range rigs {
		playing.Go(func() {
			for s := range queue {
				result := play(rig, s)
				report.add(result)
				if isReplay {
					t.Log(result.describe())
					continue
				}
				if result.failure == nil {
					continue
				}
				t.Logf("%s: %s\n%s", groupName(result), result.failure.detail, replayCommand(result.sequence))
				if report.wantsExample(result) {
					report.addExample(result, shrink(result, func(s sequence) outcome { return play(rig, s) }))
				}
			}
		})
	}
	for i, s := range sequences {
		queue <- s
		if (i+1)%100 == 0 {
			t.Log(report.progress())
		}
	}
	close(queue)
	playing.Wait()

	t.Log("\n" + report.tallies())
	for _, finding := range report.findings() {
		t.Error(finding)
	}
}

func chosenSequences(t *testing.T) []sequence {
	if text := os.Getenv("DRIFT_REPLAY"); text != "" {
		sequences, err := parseSequences(text)
		require.NoError(t, err, "DRIFT_REPLAY")
		return sequences
	}
	count, err := strconv.Atoi(cmp.Or(os.Getenv("DRIFT_SEQUENCES"), strconv.Itoa(quickSequences)))
	require.NoError(t, err, "DRIFT_SEQUENCES")
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("DRIFT_SEED"), "1"), 10, 64)
	require.NoError(t, err, "DRIFT_SEED")
	sequences := drawSequences(seed, count, os.Getenv("DRIFT_ONLY"))
	skipped, err := strconv.ParseUint(cmp.Or(os.Getenv("DRIFT_SKIP"), "0"), 10, 31)
	require.NoError(t, err, "DRIFT_SKIP")
	require.Greater(t, len(sequences), int(skipped), "no sequence is left by DRIFT_ONLY and DRIFT_SKIP")
	return sequences[skipped:]
}
