package docker

import (
	"bytes"
	"fmt"
	"os"
	"strings"
)

// processSpace returns what identifies this boot and this PID namespace, or no boot if either is unknown.
func processSpace() (boot, namespace string) {
	namespace, err := os.Readlink("/proc/self/ns/pid")
	if err != nil {
		return "", ""
	}
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), namespace
}

// processStart returns a value for when a process began that changes when it
// ends, or "" if that is unknown.
func processStart(pid int) string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// These are the fields after the program's name, which may hold anything; see proc_pid_stat(5).
	const state, startTime = 0, 19
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= startTime {
		return ""
	}
	if fields[state] == "Z" {
		return "ended"
	}
	return fields[startTime]
}
