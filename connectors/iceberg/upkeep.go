package iceberg

import (
	"context"
	"fmt"
	"time"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rest"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/table"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// commitRewrite commits what build makes of the table, whose rows and count of commits stay as they are.
func (s *stream) commitRewrite(ctx context.Context, build func(*table.Batch) (*table.Edit, error)) error {
	b, err := s.newBatch()
	if err != nil {
		return err
	}
	return s.table.Commit(ctx, b, func(*rest.Snapshot) (*table.Edit, error) {
		r, err := s.ownRecord()
		if err != nil {
			return nil, err
		}
		if r.Commits != b.After {
			return nil, errConcurrentCommit
		}
		return build(b)
	})
}

// maintain follows a commit. Its failures lose nothing and are tried again after the next one, so they are only reported.
func (s *stream) maintain(ctx context.Context) {
	s.warnOnce(ctx, "remove the files of failed loads", s.sweep(ctx))
	isDue, err := s.table.NeedsCompaction(ctx)
	if isDue {
		err = s.commitRewrite(ctx, func(b *table.Batch) (*table.Edit, error) { return s.table.Compaction(ctx, b) })
	}
	s.warnOnce(ctx, "merge small files", err)
	s.warnOnce(ctx, "expire old snapshots", s.table.Expire(ctx, time.Duration(s.cfg.SnapshotRetention)))
}

func (s *stream) sweep(ctx context.Context) error {
	r, err := recordOf(s.table)
	if err != nil {
		return err
	}
	stagedBatch := ""
	st, err := stageOf(s.table)
	if err != nil {
		return err
	}
	if st != nil {
		stagedBatch = st.Batch.ID
	}
	return s.table.Sweep(ctx, r.Commits, stagedBatch)
}

func (s *stream) warnOnce(ctx context.Context, upkeep string, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	if _, isRepeated := s.warned.LoadOrStore(upkeep, true); !isRepeated {
		message := fmt.Sprintf("table %q has its rows, but Lighter could not %s: %v", s.name, upkeep, err)
		sdk.Notify(ctx, protocol.Notice{Kind: protocol.NoticeWarning, Stream: s.ID, Message: message})
	}
}
