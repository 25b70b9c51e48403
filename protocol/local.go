package protocol

// Environment of a builtin connector, which the runner starts as a child process.
const (
	// EnvInput names a file with all that the runner read from its standard input.
	EnvInput = "LIGHTER_INPUT"
	// EnvOutput holds the number of the file descriptor that is the runner's standard output.
	EnvOutput = "LIGHTER_OUTPUT"
	// EnvKeep names a folder of the store, for what a connector must remember and has no better place for.
	EnvKeep = "LIGHTER_KEEP"
)

// OutputClosed is the message of a destination whose reader has closed the pipe, as head does.
const OutputClosed = "standard output was closed"
