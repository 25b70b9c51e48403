package integration

import (
	"fmt"
	"strings"
)

// thirdParty returns the REF of a source that offers the catalog, and prints the lines when it is read.
func (w *workspace) thirdParty(catalog []byte, lines ...string) string {
	w.write("catalog", `{"type":"CATALOG","catalog":%s}`+"\n", catalog)
	w.write("lines", "%s\n", strings.Join(lines, "\n"))
	return "exec:./" + w.write("source", `#!/bin/sh
case $1 in
spec) echo '{"type":"SPEC","spec":{"connectionSpecification":{}}}';;
check) echo '{"type":"CONNECTION_STATUS","connectionStatus":{"status":"SUCCEEDED"}}';;
discover) cat %s;;
read) cat %s;;
esac
`, w.path("catalog"), w.path("lines"))
}

func recordLine(stream, data string) string {
	return fmt.Sprintf(`{"type":"RECORD","record":{"stream":%q,"emitted_at":1,"data":%s}}`, stream, data)
}

// sendingThings returns the endpoint of a third party's source whose one stream, things, has that schema and those records.
func (w *workspace) sendingThings(schema, records string) string {
	var lines []string
	for record := range strings.Lines(records) {
		lines = append(lines, recordLine("things", strings.TrimSpace(record)))
	}
	catalog := fmt.Appendf(nil, `{"streams":[{"name":"things","supported_sync_modes":["full_refresh"],"json_schema":%s}]}`, schema)
	return fmt.Sprintf("{use: %q}", w.thirdParty(catalog, lines...))
}
