package conformance

import (
	"context"
	"errors"
	"fmt"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
)

const (
	// planWorkers is the number of workers that a plan is asked for.
	planWorkers = 2

	fixSplits   = "give ranges that hold each record once, leave the first and the last open-ended, and read a range as a whole read would"
	fixVersions = "derive a version only from the split's records, or from what changes with them, and in the same way when planning and reading"
)

// A splitTest reads one stream in splits, as the workers of a load would.
type splitTest struct {
	*kit
	stream  *stream
	full    *reading
	catalog *protocol.ConfiguredCatalog
}

// testSplits reads the splits three times: where they were planned, in another session,
// and under the plan of a load that resumes. typed says that they may come as frames.
func (k *kit) testSplits(ctx context.Context, s *stream, full *reading, typed bool) {
	t := &splitTest{kit: k, stream: s, full: full, catalog: k.fullRefreshOf(s)}
	t.catalog.Lighter.Rows = typed
	staged, err := t.firstLoad(ctx)
	if err == nil && len(staged) == 0 {
		for _, c := range []check{checkSplits, checkVersions} {
			k.report.note(c, "%s is read whole; try it with more data, or with a lower split_bytes if the config has that key", s.ID())
		}
		return
	}
	if err == nil {
		err = t.resumedLoad(ctx, staged)
	}
	k.report.tried(checkSplits)
	if err != nil {
		k.report.fail(checkSplits, fixSplits, "%s: %v", s.ID(), err)
	}
}

// firstLoad returns the splits as they were read. There are none if the stream is to be read whole.
func (t *splitTest) firstLoad(ctx context.Context) ([]protocol.Split, error) {
	planner, helper := t.newSession(), t.newSession()
	defer planner.close()
	defer helper.close()
	plan, err := t.plan(ctx, planner, nil)
	if err != nil || len(plan.Splits) == 0 {
		return nil, err
	}
	splits, err := t.readAll(ctx, planner, plan, "the splits")
	if err != nil {
		return nil, err
	}
	t.testPlannedVersions(ctx, planner, splits, "in its own plan")

	again, err := t.readAll(ctx, helper, plan, "the splits that a second process reads")
	if err != nil {
		return nil, err
	}
	t.compareVersions(splits, again, "when a second process reads it")
	_, err = planner.do(ctx, protocol.Request{Command: protocol.CommandEndSplits}, nil)
	return splits, err
}

func (t *splitTest) resumedLoad(ctx context.Context, staged []protocol.Split) error {
	planner := t.newSession()
	defer planner.close()
	staged = staged[:(len(staged)+1)/2] // a load that was cut has only some
	plan, err := t.plan(ctx, planner, staged)
	if err != nil {
		return err
	}
	if len(plan.Splits) == 0 {
		return errors.New("a second plan has no splits")
	}
	planned := rangesOf(plan.Splits)
	var reused []protocol.Split
	for _, split := range staged {
		if planned[string(split.Range)] {
			reused = append(reused, split)
		}
	}
	if len(reused) < len(staged) {
		t.report.fail(checkVersions, "use the staged ranges again, byte for byte, or a load that was cut reads them again",
			"a second plan of %s has only %d of the %d ranges that it was told are staged", t.stream.ID(), len(reused), len(staged))
	}
	t.testPlannedVersions(ctx, planner, reused, "in a second plan")
	_, err = t.readAll(ctx, planner, plan, "the splits of a plan that resumes")
	return err
}

func rangesOf(splits []protocol.Split) map[string]bool {
	ranges := map[string]bool{}
	for _, split := range splits {
		ranges[string(split.Range)] = true
	}
	return ranges
}

func (t *splitTest) plan(ctx context.Context, in *session, staged []protocol.Split) (*protocol.SplitPlan, error) {
	reply, err := in.do(ctx, protocol.Request{Command: protocol.CommandPlanSplits, Catalog: t.catalog, Workers: planWorkers, Splits: staged}, nil)
	switch {
	case err != nil:
		return nil, err
	case reply.Plan == nil:
		return &protocol.SplitPlan{}, nil
	case len(rangesOf(reply.Plan.Splits)) < len(reply.Plan.Splits):
		return nil, errors.New("two splits of a plan have the same range")
	}
	return reply.Plan, nil
}

// readAll reads each split of a plan, and fails unless they hold the records of the full refresh. label names them in the error.
func (t *splitTest) readAll(ctx context.Context, in *session, plan *protocol.SplitPlan, label string) ([]protocol.Split, error) {
	r := t.newReader(checkSplits, t.stream)
	var splits []protocol.Split
	for i, planned := range plan.Splits {
		split := protocol.Split{ID: i + 1, Range: planned.Range}
		before := len(r.records)
		reply, err := in.do(ctx, protocol.Request{Command: protocol.CommandReadSplit, Catalog: t.catalog, Split: &split, Snapshot: plan.Snapshot}, r.message)
		split.Rows = int64(len(r.records) - before)
		switch {
		case errors.Is(err, errEnough):
			return nil, fmt.Errorf("%s have more records than the %d of a full refresh", label, len(t.full.records))
		case err != nil:
			return nil, err
		case reply.Split == nil || reply.Split.Rows != split.Rows:
			return nil, fmt.Errorf("the reply to split %d does not count the %s that came", split.ID, plural.Count(split.Rows, "record"))
		}
		split.Version = reply.Split.Version
		splits = append(splits, split)
	}
	if difference := r.difference(t.full); difference != "" {
		return nil, fmt.Errorf("%s %s", label, difference)
	}
	return splits, nil
}

// testPlannedVersions asks the session that has a plan open for the versions of splits that were read.
func (t *splitTest) testPlannedVersions(ctx context.Context, planner *session, read []protocol.Split, where string) {
	var planned []protocol.Split
	for _, split := range read {
		reply, err := planner.do(ctx, protocol.Request{Command: protocol.CommandSplitVersion, Catalog: t.catalog, Split: &protocol.Split{Range: split.Range}}, nil)
		if err == nil && reply.Split == nil {
			err = errors.New("the reply to split_version has no split")
		}
		if err != nil {
			t.report.fail(checkVersions, fixVersions, "%s: %v", t.stream.ID(), err)
			return
		}
		planned = append(planned, *reply.Split)
	}
	t.compareVersions(read, planned, where)
}

func (t *splitTest) compareVersions(first, second []protocol.Split, where string) {
	t.report.tried(checkVersions)
	for i, split := range first {
		if split.Version != second[i].Version {
			t.report.fail(checkVersions, fixVersions, "split %d of %s has another version %s", split.ID, t.stream.ID(), where)
			return
		}
	}
}
