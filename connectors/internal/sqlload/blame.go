package sqlload

import (
	"errors"
	"fmt"

	"github.com/lighterdata/lighter/protocol"
)

// A ledgerError comes from the bookkeeping tables, which all streams need.
type ledgerError struct{ error }

func (e ledgerError) Unwrap() error { return e.error }

// errChanged says that a table is no longer the one that the load planned for.
var errChanged = &protocol.Failure{
	Kind:    protocol.TransientError,
	Message: "it was changed by someone else during the load, and is left as it is",
}

// ofOneTable reports whether err, which came from work on one table, leaves the
// other tables as able to load as before.
func (s *session) ofOneTable(err error) bool {
	if errors.As(err, new(ledgerError)) {
		return false
	}
	switch scope, _ := s.Blame(err); scope {
	case ScopeTable:
		return true
	case ScopeServer:
		return false
	}
	failure, isFailure := errors.AsType[*protocol.Failure](err)
	return isFailure && (failure.Kind == protocol.ConfigError || failure == errChanged)
}

// fail marks err as the stream's own, unless it is the whole load's.
func (s *stream) fail(err error) error {
	if err == nil || !s.w.ofOneTable(err) {
		return err
	}
	return s.Fail(err)
}

// explain is [stream.fail] for an error that does not name the table.
func (s *stream) explain(err error) error {
	if err == nil {
		return nil
	}
	return s.fail(fmt.Errorf("table %q: %w", s.table.Name, err))
}

// explainCommit finds the stream that made a COMMIT fail, as a deferred constraint does.
func (w *writer) explainCommit(err error, streams []*stream) error {
	_, table := w.Blame(err)
	for _, s := range streams {
		if len(streams) == 1 || s.table.Name == table {
			return s.explain(err)
		}
	}
	return err
}
