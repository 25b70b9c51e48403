// Package drift tests that a run which exits 0 leaves a right copy, whatever has
// happened to the source, the destination and the settings since the last one.
//
// It plays random sequences of events and runs through the real runner, and
// compares the destination with a model after each run. Its files, by job:
//
//	drift_test.go         the test, and the variables that steer it
//	setup_test.go         the sources, destinations, modes and options that a sequence can have
//	sequence_test.go      how a sequence is drawn, printed and parsed
//	world_test.go         how one is played
//	connection_test.go    lighter.yaml, and running the runner
//	hints_test.go         following the hint of a run that stops
//	model_test.go         what a right copy is; compare_test.go holds a destination against it
//	events_*_test.go      what can happen
//	source_*_test.go      the sources
//	destination_test.go   the destinations
//	shrink_test.go        making a failure short; report_test.go prints it
//
// To add a source or a destination, list it in setup_test.go. To add a mode, list
// it there and give it a check in compare_test.go. An event is one entry in a list.
package drift
