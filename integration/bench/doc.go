// Package bench measures the built runner against baselines; run it with `make bench`.
//
// Each figure is a ratio within one run: the baseline and the product are timed
// in turn, and the median ratio of five pairs is held against a bar. A miss
// fails the benchmark. The first word of its name is its group.
// BENCH_ROWS and BENCH_PAIRS make a run smaller. BENCH_MINUTES=60 adds an hour of following.
package bench
