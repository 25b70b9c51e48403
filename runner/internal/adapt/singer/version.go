package singer

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/big"
	"os"
	"slices"
	"time"

	"github.com/lighterdata/lighter/protocol"
)

// ACTIVATE_VERSION means that only the rows of that version are to remain. Taps
// send it before a version's rows, after them or both, so it is never acted on
// before the tap has exited 0.
//
// An overwrite removes older rows by itself, and an append is a history that
// loses none. When an upserted stream moves to a new version, that version's
// rows wait in a file; at the end they follow a truncate, under one checkpoint.
//
// Versions rise. One that is older than the destination's rows never removes them.

// aliveEvery is how many rows are held back between two signs of life.
const aliveEvery = 1000

// versions is what is known of a stream's versions. "" is none.
type versions struct {
	// held is the version of the rows that have been sent on, in this run or before.
	held string
	// mixed says that the destination has rows of older versions too.
	mixed bool
	// current is the version that the tap spoke of last, next the one in the
	// spool, and activated the last that it activated.
	current, next, activated string

	spool     *bufio.Writer
	spoolFile *os.File
	spooled   int64
}

func (s *stream) keepsHistory() bool { return s.DestinationMode == protocol.Append && !s.Replaces() }

// canReplace reports whether a new version can take the place of the stream's rows in the middle of a load.
func (r *reader) canReplace(s *stream) bool {
	return s.DestinationMode == protocol.AppendDedup && slices.Contains(r.options.DestinationFeatures, protocol.FeatureUnchanged)
}

// older reports whether both are versions, and a is the lower.
func older(a, b string) bool {
	x, okX := new(big.Int).SetString(a, 10)
	y, okY := new(big.Int).SetString(b, 10)
	return okX && okY && x.Cmp(y) < 0
}

// meet notes that the tap speaks of a version.
func (r *reader) meet(s *stream, version string) (err error) {
	s.current = version
	switch {
	case s.held == "" || s.keepsHistory():
		if s.held != "" && s.held != version {
			r.warn(s, "the tap sends the whole table anew, and in mode append its earlier rows stay")
		}
		s.held = version
	case version == s.held || version == s.next:
	case s.next != "":
		return &protocol.Failure{Kind: protocol.SystemError, Message: fmt.Sprintf("stream %s: the tap sent three versions of the table in one run", s.id)}
	default:
		if s.spoolFile, err = os.CreateTemp("", "lighter-singer-"); err != nil {
			return fmt.Errorf("hold back a new version of stream %s: %w", s.id, err)
		}
		s.next, s.spool = version, bufio.NewWriterSize(s.spoolFile, 16<<10)
		return os.Remove(s.spoolFile.Name()) // so that even a crash leaves nothing
	}
	return nil
}

func (r *reader) activate(s *stream, version string) error {
	newest := s.held
	if older(newest, s.next) {
		newest = s.next
	}
	if older(version, newest) && version != s.held {
		r.warnOutdated(s, version, newest)
		return nil
	}
	s.activated = version
	return r.meet(s, version)
}

func (r *reader) warnOutdated(s *stream, version, active string) {
	r.warn(s, "the tap activated version %s, which is older than version %s, so no rows were removed", version, active)
}

// settle deals with the stream's versions at the end. A failure is that stream's
// alone; its rows that were held back are dropped, with the state that covers them.
func (r *reader) settle(s *stream) (*protocol.Failure, error) {
	replaces := s.next != "" && s.activated == s.next
	switch {
	case s.keepsHistory():
		return nil, nil
	case s.Replaces() && !s.incremental() && s.held != "" && (s.activated != s.held || s.next != ""):
		return &protocol.Failure{
			Kind: protocol.SystemError, Message: "the tap exited without activating the one version that it sent, so the table was not replaced",
			Hint: "the tap may have stopped early; see the job's log",
		}, nil
	case s.Replaces() && !s.incremental():
		return r.settleOverwrite(s)
	case older(s.next, s.held):
		return protocol.CodeStaleRows.Refusef("the tap sent rows of version %s, which is older than version %s in the destination, so they were not loaded", s.next, s.held).
			WithHint("check the clock where the tap runs; if its rows are right, reload it: add %s to this command", protocol.ReloadFlags(s.id)), nil
	case s.phase == logBehind && !replaces:
		return missedChanges(s), nil
	case replaces && !r.canReplace(s), !replaces && s.mixed && s.activated == s.held:
		return protocol.CodeStaleRows.Refusef("the tap has moved to a new version of the table, and the rows of the old one cannot be removed from here").
			WithHint("reload it: add %s to this command", protocol.ReloadFlags(s.id)), nil
	case s.next == "":
		return nil, nil
	case replaces:
		r.emit(s.truncate())
	}
	if err := errors.Join(s.spool.Flush(), r.flush()); err != nil {
		return nil, err
	}
	// The tap has ended, so nothing else writes between the pieces of a line.
	if _, err := io.Copy(r.stdout.w, io.NewSectionReader(s.spoolFile, 0, 1<<62)); err != nil {
		return nil, err
	}
	s.held, s.mixed, s.spool = s.next, !replaces, nil
	if s.phase == logBehind {
		s.phase = logFollowing
	}
	return nil, nil
}

// truncate returns the record that empties the stream's table. Its data must not be
// empty, and may give a value only to a column that the stream declares.
func (s *stream) truncate() *protocol.Message {
	var deletedAt any
	if s.marksDeletes {
		deletedAt = time.Now().UTC().Truncate(time.Microsecond)
	}
	return &protocol.Message{Type: protocol.TypeRecord, Record: &protocol.Record{
		Stream: s.id.Name, Namespace: s.id.Namespace, EmittedAt: protocol.Now(), Meta: &protocol.RecordMeta{Truncate: true},
		Data: object{}.with(protocol.FieldCDCDeletedAt, deletedAt).raw(),
	}}
}

func (r *reader) dropSpools() {
	for _, s := range r.streams {
		if s.spoolFile != nil {
			s.spoolFile.Close()
		}
	}
}
