// Package cdk holds the quirks of Airbyte's and Faros's connector kits that the
// planner and package connector must allow for. It is apart from package airbyte,
// which imports both of them.
package cdk

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

// Environment returns the variables that Airbyte's platform sets, and that the
// kits expect. The first attempt is 1, and 0 stands for no job.
func Environment(image string, job int64, attempt int) []string {
	return []string{
		"DEPLOYMENT_MODE=OSS", "AIRBYTE_EDITION=COMMUNITY", "USE_STREAM_CAPABLE_STATE=true", "USE_FILE_TRANSFER=false",
		"DATA_CHANNEL_MEDIUM=STDIO", "DATA_CHANNEL_FORMAT=JSONL", "LOG_LEVEL=INFO", "JAVA_OPTS=-XX:+ExitOnOutOfMemoryError",
		"WORKER_CONNECTOR_IMAGE=" + image,
		"WORKER_JOB_ID=" + strconv.FormatInt(job, 10),
		"WORKER_JOB_ATTEMPT=" + strconv.Itoa(max(0, attempt-1)),
	}
}

// RanOutOfMemory reports whether a JVM ended itself for want of memory, as [Environment] tells it to.
func RanOutOfMemory(exitCode int, lastOutput string) bool {
	const jvmOutOfMemory = 3
	return exitCode == jvmOutOfMemory && strings.Contains(lastOutput, "OutOfMemory")
}

// Cause returns the text of an error that says most, or "". Airbyte's kits put
// one fixed message in place of the cause of any unexpected error.
func Cause(t *protocol.ErrorTrace) string {
	if strings.HasPrefix(t.Message, "Something went wrong") && t.InternalMessage != "" {
		return t.InternalMessage
	}
	return cmp.Or(t.Message, t.InternalMessage)
}

// RepeatsRecord reports whether the column is where the Faros kit repeats the whole record inside itself.
func RepeatsRecord(column string) bool { return column == "__faros_data" }
