package protocol

import (
	"fmt"
	"slices"
)

// A Code names the cause of a refusal, for scripts and for the manual. Unlike a
// message it never changes. docs/troubleshooting.md has a section for each.
type Code string

// Causes that need a decision.
const (
	CodeNotOwned        Code = "not-owned"
	CodeSystemChanged   Code = "system-changed"
	CodeSettingsChanged Code = "settings-changed"
	CodeHistoryAtRisk   Code = "history-at-risk"
	CodeSchemaChanged   Code = "schema-changed"
)

// Causes in a connection's settings.
const (
	CodeModeNotPossible Code = "mode-not-possible"
	CodeNameClash       Code = "name-clash"
	CodeReadsOwnOutput  Code = "reads-own-output"
	CodeColumnExposed   Code = "column-exposed"
	CodeHashKeyMissing  Code = "hash-key-missing"
)

// Causes in a source's data.
const (
	CodeAppendWouldRepeat Code = "append-would-repeat"
	CodeStaleRows         Code = "stale-rows"
	CodeFileEdited        Code = "file-edited"
	CodeAmbiguousFile     Code = "ambiguous-file"
	CodeEmptyInput        Code = "empty-input"
	CodeStreamGone        Code = "stream-gone"
	CodeKeyNotUsable      Code = "key-not-usable"
	CodeRowSecurity       Code = "row-security"
	CodeViewHidden        Code = "view-hidden"
)

// Causes in change data capture.
const (
	CodeCDCNotSetUp    Code = "cdc-not-set-up"
	CodeChangesMissing Code = "changes-missing"
	CodeWouldMoveSlot  Code = "would-move-slot"
	CodeCannotFollow   Code = "cannot-follow"
)

// Causes in a destination.
const (
	CodeTableInTheWay       Code = "table-in-the-way"
	CodeValueDoesNotFit     Code = "value-does-not-fit"
	CodeCannotReplace       Code = "cannot-replace"
	CodeNoConditionalWrites Code = "no-conditional-writes"
	CodeLosesRows           Code = "loses-rows"
)

// Causes in what a command was asked to do.
const (
	CodeNotSyncedYet   Code = "not-synced-yet"
	CodeCannotBackfill Code = "cannot-backfill"
	CodeCannotVerify   Code = "cannot-verify"
	CodeCannotRepair   Code = "cannot-repair"
)

// Causes in the state and the surroundings.
const (
	CodeAlreadyRunning    Code = "already-running"
	CodeStateUnreadable   Code = "state-unreadable"
	CodeNewerFormat       Code = "newer-format"
	CodeSecretKey         Code = "secret-key"
	CodeTransactionPooler Code = "transaction-pooler"
	CodeHostKey           Code = "host-key"
	CodeHookFailed        Code = "hook-failed"
)

// Codes lists every [Code], in the order of the manual.
var Codes = []Code{
	CodeNotOwned, CodeSystemChanged, CodeSettingsChanged, CodeHistoryAtRisk, CodeSchemaChanged,
	CodeModeNotPossible, CodeNameClash, CodeReadsOwnOutput, CodeColumnExposed, CodeHashKeyMissing,
	CodeAppendWouldRepeat, CodeStaleRows, CodeFileEdited, CodeAmbiguousFile, CodeEmptyInput, CodeStreamGone, CodeKeyNotUsable,
	CodeRowSecurity, CodeViewHidden,
	CodeCDCNotSetUp, CodeChangesMissing, CodeWouldMoveSlot, CodeCannotFollow,
	CodeTableInTheWay, CodeValueDoesNotFit, CodeCannotReplace, CodeNoConditionalWrites, CodeLosesRows,
	CodeNotSyncedYet, CodeCannotBackfill, CodeCannotVerify, CodeCannotRepair,
	CodeAlreadyRunning, CodeStateUnreadable, CodeNewerFormat, CodeSecretKey, CodeTransactionPooler, CodeHostKey, CodeHookFailed,
}

// Refusef returns a [ConfigError] with this code.
func (c Code) Refusef(format string, args ...any) *Failure {
	return &Failure{Kind: ConfigError, Code: c, Message: fmt.Sprintf(format, args...)}
}

// Section returns the place in the manual that explains the code.
func (c Code) Section() string { return "docs/troubleshooting.md#" + string(c) }

// CodesOf returns the code of each [Failure] in err's tree, outermost first and without repeats.
func CodesOf(err error) []Code {
	var codes []Code
	var visit func(err error)
	visit = func(err error) {
		failure, ok := err.(*Failure) //nolint:errorlint // it walks the tree itself
		if ok && failure.Code != "" && !slices.Contains(codes, failure.Code) {
			codes = append(codes, failure.Code)
		}
		switch wrapper := err.(type) { //nolint:errorlint // as above
		case interface{ Unwrap() error }:
			visit(wrapper.Unwrap())
		case interface{ Unwrap() []error }:
			for _, cause := range wrapper.Unwrap() {
				visit(cause)
			}
		}
	}
	visit(err)
	return codes
}
