package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
)

// longPadding makes a split larger than the pipes on its way, so the destination has begun it once it is sent.
const longPadding = 900 << 10

// testStages gives each check a stream of its own. The others judge a stage by
// what it publishes, so they run only if publishing works.
func (k *kit) testStages(ctx context.Context, modes []protocol.DestinationMode) {
	mode := modes[0]
	if slices.Contains(modes, protocol.Overwrite) {
		mode = protocol.Overwrite
	}
	try := func(c check, name string, test func(*stagedLoad, context.Context) error, fix string) bool {
		l := k.newStagedLoad(name, mode)
		defer l.close()
		k.report.tried(c)
		err := test(l, ctx)
		if err != nil {
			k.report.fail(c, fix, "%v", err)
			_ = l.drop(ctx) // it may be what does not work
		}
		return err == nil
	}
	if !try(checkPublish, "published", (*stagedLoad).testPublish,
		"keep splits out of sight; publish exactly those that are named, in one step with the checkpoint, and remove the stage") {
		return
	}
	try(checkStaged, "resumed", (*stagedLoad).testResume,
		"store a split's rows and its record in one step; on open_stage, remove the rows of all but those asked for with the same signature, range and version")
	try(checkRounds, "reopened", (*stagedLoad).testRounds,
		"compare the round in the step that makes a split durable, and in the one that publishes")
}

// refused returns nil if a request that must fail did, and otherwise says that the destination accepted what.
func refused(err error, what string) error {
	switch {
	case err == nil:
		return errors.New("it accepted " + what)
	case errors.Is(err, errTimeout):
		return err
	}
	return nil
}

// expectHidden fails if readers, or the next run, would see a change since before.
func (l *stagedLoad) expectHidden(ctx context.Context, before view, when string) error {
	now, err := l.look(ctx)
	switch {
	case err != nil:
		return err
	case !now.hasRows(before.count()):
		return fmt.Errorf("%s, the stream has %s where it had %d", when, plural.Count(now.count(), "row"), before.count())
	case now.seq != before.seq:
		return fmt.Errorf("%s, the stream's checkpoint has moved", when)
	}
	return nil
}

// expectPublished publishes the splits, and fails unless the stream then has just those.
func (l *stagedLoad) expectPublished(ctx context.Context, before view, splits ...protocol.Split) error {
	if err := l.publish(ctx, before, splits...); err != nil {
		return err
	}
	want := int64(len(splits) * rowsPerSplit)
	if !l.stream.Replaces() {
		want += before.count()
	}
	now, err := l.look(ctx)
	switch {
	case err != nil:
		return err
	case !now.hasRows(want):
		return fmt.Errorf("after the publish, the stream has %s where it should have %d", plural.Count(now.count(), "row"), want)
	case now.seq != before.seq+1:
		return errors.New("the publish did not store its checkpoint")
	case now.stage != nil:
		return errors.New("the stage is still there after the publish")
	case now.rows == nil:
		l.report.note(checkPublish, "it does not count a stream's rows for inspect, so only its stages and checkpoints were seen")
	}
	return nil
}

// testPublish loads the stream twice, since only the second load has old rows to keep in sight.
func (l *stagedLoad) testPublish(ctx context.Context) error {
	if err := l.loadByTwoWorkers(ctx, madeUpSplit(1), madeUpSplit(2), madeUpSplit(3)); err != nil {
		return err
	}
	if err := l.loadByTwoWorkers(ctx, madeUpSplit(4), madeUpSplit(5)); err != nil {
		return err
	}
	return l.testIncompletePublish(ctx)
}

func (l *stagedLoad) loadByTwoWorkers(ctx context.Context, splits ...protocol.Split) error {
	before, err := l.look(ctx)
	if err != nil {
		return err
	}
	if err := l.openAndWrite(ctx, splits[1:]...); err != nil {
		return err
	}
	helper := l.inNewSession()
	defer helper.close()
	if err := helper.write(ctx, splits[0]); err != nil {
		return err
	}
	if err := l.expectHidden(ctx, before, "before the publish"); err != nil {
		return err
	}
	return l.expectPublished(ctx, before, splits...)
}

func (l *stagedLoad) testIncompletePublish(ctx context.Context) error {
	before, err := l.look(ctx)
	if err != nil {
		return err
	}
	written, unwritten := madeUpSplit(6), madeUpSplit(7)
	if err := l.openAndWrite(ctx, written); err != nil {
		return err
	}
	if err := refused(l.publish(ctx, before, written, unwritten), "a publish of a split that the stage does not have"); err != nil {
		return err
	}
	if err := l.drop(ctx); err != nil {
		return err
	}
	now, err := l.look(ctx)
	if err != nil {
		return err
	}
	if now.stage != nil {
		return errors.New("the stage is still there after drop_stage")
	}
	return l.expectHidden(ctx, before, "after a publish that failed")
}

// testResume cuts a load in its third split, and resumes it after the second has changed.
func (l *stagedLoad) testResume(ctx context.Context) error {
	unchanged, changed, unfinished := madeUpSplit(1), madeUpSplit(2), madeUpSplit(3)
	if err := l.testOtherSignature(ctx); err != nil {
		return err
	}
	if err := l.openAndWrite(ctx, unchanged, changed); err != nil {
		return err
	}
	e, err := l.begin(ctx, unfinished, longPadding)
	if err != nil {
		return err
	}
	_ = e.call.Stdin.Close() // the reply tells what came of it
	_, err = e.reply(nil)
	if err := refused(err, "a split whose input ended early"); err != nil {
		return err
	}
	before, err := l.look(ctx)
	if err != nil {
		return err
	}
	if err := expectSplits("after a load was cut in split 3", before.splits(), unchanged, changed); err != nil {
		return err
	}

	changed.Version = "newer"
	kept, err := l.open(ctx, unchanged, changed, unfinished)
	if err != nil {
		return err
	}
	if err := expectSplits("opened again with a new version of split 2", kept, unchanged); err != nil {
		return err
	}
	if err := l.write(ctx, changed, unfinished); err != nil {
		return err
	}
	return l.expectPublished(ctx, before, unchanged, changed, unfinished)
}

func (l *stagedLoad) testOtherSignature(ctx context.Context) error {
	split := madeUpSplit(1)
	if err := l.openAndWrite(ctx, split); err != nil {
		return err
	}
	l.stage.Signature = "second"
	kept, err := l.open(ctx, split)
	if err != nil {
		return err
	}
	return expectSplits("opened again with another signature", kept)
}

// testRounds lets a worker that was given up for lost go on after the stage has been opened again.
func (l *stagedLoad) testRounds(ctx context.Context) error {
	kept, late := madeUpSplit(1), madeUpSplit(2)
	before, err := l.look(ctx)
	if err != nil {
		return err
	}
	if err := l.openAndWrite(ctx, kept); err != nil {
		return err
	}
	lost := l.inNewSession()
	defer lost.close()
	if err := l.reopenDuringSplit(ctx, lost, kept, late); err != nil {
		return err
	}
	if err := refused(lost.write(ctx, late), "a split of a round that had ended"); err != nil {
		return err
	}
	if err := refused(lost.publish(ctx, before, kept), "a publish of a round that had ended"); err != nil {
		return err
	}
	if err := l.write(ctx, late); err != nil {
		return err
	}
	return l.expectPublished(ctx, before, kept, late)
}

// reopenDuringSplit starts a new round while the lost worker writes a split, if two processes can write at once.
func (l *stagedLoad) reopenDuringSplit(ctx context.Context, lost *stagedLoad, kept, late protocol.Split) error {
	if l.has(protocol.FeatureOneWriter) {
		_, err := l.open(ctx, kept)
		return err
	}
	e, err := lost.begin(ctx, late, longPadding)
	if err != nil {
		return err
	}
	_, openErr := l.open(ctx, kept)
	finishErr := e.finish(late)
	if openErr != nil {
		return openErr
	}
	return refused(finishErr, "a split whose round ended while it was written")
}
