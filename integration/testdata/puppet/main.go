// Command puppet is a connector that does not use the SDK, and misbehaves as
// its config's "act" says. It is a source with one stream, and a destination.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

var out = bufio.NewWriterSize(os.Stdout, 1<<16)

func main() {
	config := struct{ Act, File, Fields string }{Fields: `"id":{"type":"integer"},"text":{"type":"string"}`}
	if len(os.Args) > 3 {
		content, _ := os.ReadFile(os.Args[3])
		_ = json.Unmarshal(content, &config)
	}
	code := 0
	switch os.Args[1] {
	case "spec":
		say(`{"type":"SPEC","spec":{"supported_destination_sync_modes":["append"],"connectionSpecification":{"type":"object",` +
			`"properties":{"act":{"type":"string"},"file":{"type":"string"},"fields":{"type":"string"},"password":{"type":"string","airbyte_secret":true}}}}}`)
	case "check":
		say(`{"type":"CONNECTION_STATUS","connectionStatus":{"status":"SUCCEEDED"}}`)
	case "discover":
		say(`{"type":"CATALOG","catalog":{"streams":[{"name":"rows","supported_sync_modes":["full_refresh","incremental"],"source_defined_cursor":true,` +
			`"json_schema":{"type":"object","properties":{` + config.Fields + `}}}]}}`)
	case "read":
		code = read(config.Act, config.File)
	case "write":
		code = write(config.Act)
	}
	_ = out.Flush()
	os.Exit(code)
}

func say(line string) {
	if _, err := out.WriteString(line + "\n"); err != nil {
		os.Exit(1)
	}
}

var sent int

func records(count, size int) {
	text := strings.Repeat("x", size)
	for range count {
		sent++
		fmt.Fprintf(out, `{"type":"RECORD","record":{"stream":"rows","emitted_at":1,"data":{"id":%d,"text":"`, sent)
		_, _ = out.WriteString(text)
		say(`"}}}`)
	}
}

func checkpoint() {
	say(fmt.Sprintf(`{"type":"STATE","state":{"type":"STREAM","stream":{"stream_descriptor":{"name":"rows"},"stream_state":{"id":%d}}}}`, sent))
	_ = out.Flush()
}

func read(act, file string) int {
	switch act {
	case "endless":
		for {
			records(1000, 100)
		}
	case "noisy":
		_, _ = os.Stderr.WriteString(strings.Repeat(strings.Repeat("n", 999)+"\n", 10_000))
		records(5000, 1000)
	case "stubborn":
		signal.Ignore(syscall.SIGTERM, syscall.SIGPIPE)
		records(1, 1)
		checkpoint()
		time.Sleep(10 * time.Minute)
	case "huge":
		records(1, 64<<20)
	case "too huge":
		records(1, 129<<20)
	case "growing":
		records(10_000, 1)
		records(2000, 1<<20)
	case "greedy":
		fmt.Print(`{"type":"RECORD","record":{"stream":"rows","data":`)
		records(1, 1<<30)
	case "crash":
		records(1, 1)
		fmt.Fprintln(os.Stderr, "segmentation fault")
		return 3
	case "rubbish":
		say(`{"type":"RECORD","record":{"stream":"ro` + "\x00\xff")
	case "cat":
		f, err := os.Open(file)
		if err != nil {
			return 1
		}
		_, _ = io.Copy(os.Stdout, f)
	default:
		records(3, 1)
	}
	checkpoint()
	return 0
}

func write(act string) int {
	if act == "noisy" {
		for range 10_000 {
			say(`{"type":"LOG","log":{"level":"INFO","message":"` + strings.Repeat("n", 1000) + `"}}`)
		}
		_ = out.Flush()
	}
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(make([]byte, 1<<18), 1<<30)
	for n := 1; lines.Scan(); n++ {
		if (act == "die" || act == "await death") && n == 10 {
			fmt.Fprintln(os.Stderr, "the disk is on fire")
			if act == "await death" {
				time.Sleep(10 * time.Minute)
			}
			return 1
		}
		if bytes.HasPrefix(lines.Bytes(), []byte(`{"type":"STATE"`)) {
			say(lines.Text())
			_ = out.Flush()
		}
	}
	return 0
}
