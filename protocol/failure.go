package protocol

import (
	"errors"
	"fmt"
	"slices"
)

// FailureKind decides whether a failure is retried.
type FailureKind string

// The failure kinds.
const (
	// ConfigError needs the user to change something; retrying cannot help.
	ConfigError FailureKind = "config_error"
	// SystemError is a fault of unknown cause.
	SystemError FailureKind = "system_error"
	// TransientError is expected to pass.
	TransientError FailureKind = "transient_error"
)

// A Failure is an error written for the user. It never holds a secret.
type Failure struct {
	Kind FailureKind
	// Code names the cause, if the manual has a section on it.
	Code Code
	// Message says what went wrong.
	Message string
	// Hint says what to do next.
	Hint string
	// MayPass marks a [ConfigError] that an outage can bring about too, such as a host's name
	// that is not known. If the config has worked before, a run that follows keeps trying.
	MayPass bool
	// Err is the cause. Its text is shown after Message.
	Err error
}

// Configf returns a [ConfigError].
func Configf(format string, args ...any) *Failure {
	return &Failure{Kind: ConfigError, Message: fmt.Sprintf(format, args...)}
}

// WithHint sets the hint and returns f.
func (f *Failure) WithHint(format string, args ...any) *Failure {
	f.Hint = fmt.Sprintf(format, args...)
	return f
}

// WithCode sets the code and returns f.
func (f *Failure) WithCode(code Code) *Failure {
	f.Code = code
	return f
}

// Error returns the message and the cause, without the hint.
func (f *Failure) Error() string {
	switch {
	case f.Err == nil:
		return f.Message
	case f.Message == "":
		return f.Err.Error()
	}
	return f.Message + ": " + f.Err.Error()
}

func (f *Failure) Unwrap() error { return f.Err }

// AsFailure flattens err: all of its text, with the kind and hint of the
// outermost [Failure] in it, and the first code. Any other error is a [SystemError].
func AsFailure(err error) *Failure {
	flat := &Failure{Kind: SystemError, Message: err.Error()}
	if f, ok := errors.AsType[*Failure](err); ok {
		flat.Hint, flat.MayPass = f.Hint, f.MayPass
		if f.Kind != "" {
			flat.Kind = f.Kind
		}
	}
	if codes := CodesOf(err); len(codes) > 0 {
		flat.Code = codes[0]
	}
	return flat
}

// Trace returns the body of the ERROR trace that reports f.
func (f *Failure) Trace() *ErrorTrace {
	return &ErrorTrace{Message: f.Error(), FailureType: f.Kind, Code: f.Code, Hint: f.Hint, MayPass: f.MayPass}
}

// Failure returns the failure that e reports.
func (e *ErrorTrace) Failure() *Failure {
	f := &Failure{Kind: e.FailureType, Message: e.Message, Hint: e.Hint, MayPass: e.MayPass}
	if f.Kind != ConfigError && f.Kind != TransientError {
		f.Kind = SystemError
	}
	if slices.Contains(Codes, e.Code) { // another connector may have codes that the manual lacks
		f.Code = e.Code
	}
	return f
}
