package singer

import (
	"bytes"
	"encoding/json"
	"io"
	"reflect"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

const (
	configFile = "config.json"
	// configInterval is how often the file is read back while the program runs.
	configInterval = time.Second
)

// watchConfig reports what p writes into its config file, which is how a tap
// keeps a rotated token. The returned function looks one last time.
func (s *session) watchConfig(p launch.Process) (stop func()) {
	files, ok := p.(launch.FileReader)
	if !ok {
		return func() {}
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for last := false; !last; s.readConfig(files) {
			select {
			case <-stopping:
				last = true
			case <-time.After(configInterval):
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

// readConfig takes a file that is gone or half written for one that has not changed.
func (s *session) readConfig(files launch.FileReader) {
	f, err := files.OpenFile(configFile)
	if err != nil {
		return
	}
	defer f.Close()
	raw, _ := io.ReadAll(io.LimitReader(f, config.MaxBytes))
	var changed object
	for _, m := range parseObject(raw) {
		if !sameJSON(m.value, s.config.get(m.key)) {
			changed, s.config = append(changed, m), s.config.with(m.key, m.value)
		}
	}
	if changed != nil {
		_ = s.send(&protocol.Message{Type: protocol.TypeControl, Control: &protocol.Control{ // fails only if nobody listens
			Type: protocol.ControlConnectorConfig, EmittedAt: protocol.Now(), ConnectorConfig: &protocol.ConnectorConfig{Config: changed.raw()},
		}})
	}
}

func sameJSON(a, b json.RawMessage) bool {
	return bytes.Equal(a, b) || reflect.DeepEqual(decode[any](a), decode[any](b))
}
