package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// The most MiB that any one of our processes may use: on ordinary routes, and with
// thousands of streams, columns or files.
const (
	memoryBar        = 64
	extremeMemoryBar = 128
)

// noBar is for a ratio that is only reported.
const noBar = 0

var (
	rows  = setting("BENCH_ROWS", 1_000_000)
	pairs = setting("BENCH_PAIRS", 5)
)

func setting(name string, standard int) int {
	n, _ := strconv.Atoi(os.Getenv(name))
	return cmp.Or(n, standard)
}

// A sample is one timed run. peak is the MiB of its largest process; 0 if unknown.
type sample struct {
	took time.Duration
	// cpu is that of the command and the children that it waited for, and not of any server.
	cpu  time.Duration
	peak float64
}

// timed runs a command that must succeed.
func timed(b *testing.B, cmd *exec.Cmd) sample {
	b.Helper()
	var output bytes.Buffer
	if cmd.Stderr = &output; cmd.Stdout == nil {
		cmd.Stdout = &output
	}
	start := time.Now()
	err := cmd.Run()
	took := time.Since(start)
	require.NoError(b, err, "%v\n%s", cmd.Args, &output)
	// This covers the children that it waited for, and is the largest of them, not their sum.
	peak := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	if runtime.GOOS == "darwin" {
		peak /= 1024
	}
	return sample{took: took, cpu: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), peak: peak}
}

// shell times a baseline's command line.
func shell(b *testing.B, format string, args ...any) sample {
	b.Helper()
	return timed(b, exec.Command("bash", "-o", "pipefail", "-c", fmt.Sprintf(format, args...)))
}

var installedRunner string

// installed returns a copy of the built runner. Linux caches the linker's own output in
// larger pieces than any other file, which counts as 5 MiB more in each process.
func installed(b *testing.B) string {
	if installedRunner == "" {
		built := testenv.Binary(b, "./runner")
		dir, err := testenv.TempDir("installed")
		require.NoError(b, err)
		timed(b, exec.Command("cp", built, dir))
		installedRunner = filepath.Join(dir, filepath.Base(built))
	}
	return installedRunner
}

// runner times the runner in dir.
func runner(b *testing.B, dir string, args ...string) sample {
	b.Helper()
	cmd := exec.Command(installed(b), args...)
	cmd.Dir = dir
	return timed(b, cmd)
}

// write creates a file in dir and returns its path. With args, content is a format.
func write(b *testing.B, dir, name, content string, args ...any) string {
	b.Helper()
	if len(args) > 0 {
		content = fmt.Sprintf(content, args...)
	}
	path := filepath.Join(dir, name)
	require.NoError(b, os.WriteFile(path, []byte(content), 0o755))
	return path
}

// compare holds the median ratio of product to baseline against bar, and the
// product's memory against memoryBar. Each function prepares, times and checks one run.
func compare(b *testing.B, bar float64, baseline, product func() sample) {
	b.Helper()
	timePairs(b, bar, baseline, product).record(b)
}

func timePairs(b *testing.B, bar float64, baseline, product func() sample) result {
	return timeSomePairs(b, pairs, bar, baseline, product)
}

func timeSomePairs(b *testing.B, pairs int, bar float64, baseline, product func() sample) result {
	installed(b)
	r := result{bar: bar}
	var baselines, products []time.Duration
	for range pairs {
		base, ours := baseline(), product()
		baselines = append(baselines, base.took)
		products = append(products, ours.took)
		r.ratios = append(r.ratios, ours.took.Seconds()/base.took.Seconds())
		r.cpuRatios = append(r.cpuRatios, ours.cpu.Seconds()/base.cpu.Seconds())
		r.peak = max(r.peak, ours.peak)
	}
	r.baseline, r.took = median(baselines), median(products)
	return r
}

// measure reports a run that has no baseline, and holds its memory against memoryBar.
func measure(b *testing.B, s sample) {
	b.Helper()
	result{sample: s}.record(b)
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// fill creates a file that is too large for memory.
func fill(b *testing.B, path string, content func(io.Writer)) {
	f, err := os.Create(path)
	require.NoError(b, err)
	w := bufio.NewWriter(f)
	content(w)
	require.NoError(b, errors.Join(w.Flush(), f.Sync(), f.Close())) // or writing it out would slow what is timed
}

// memoryOf returns, in MiB, a field of a process's status, or 0 if it has ended. It needs Linux.
func memoryOf(pid, field string) float64 {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	_, value, _ := strings.Cut(string(status), field+":")
	var kib float64
	_, _ = fmt.Sscan(value, &kib)
	return kib / 1024
}
