package engine

import (
	"sync"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/state"
)

// A noticeFilter keeps back the connectors' notices that the user has no need of.
type noticeFilter struct {
	mu sync.Mutex
	// ifSelected holds the warnings that wait until it is known which streams are selected.
	ifSelected map[protocol.StreamID][]string
	// reported holds the columns whose coming or going the runner has reported itself.
	reported map[destColumn]bool
}

type destColumn struct {
	stream protocol.StreamID
	name   string
}

func (f *noticeFilter) noteReported(stream protocol.StreamID, column string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reported == nil {
		f.reported = map[destColumn]bool{}
	}
	f.reported[destColumn{stream, column}] = true
}

// withholds reports whether the notice is not to be shown now.
func (f *noticeFilter) withholds(n protocol.Notice) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if n.IfSelected {
		if f.ifSelected == nil {
			f.ifSelected = map[protocol.StreamID][]string{}
		}
		f.ifSelected[n.Stream] = append(f.ifSelected[n.Stream], n.Message)
		return true
	}
	return n.Kind == protocol.NoticeSchemaChange && f.reported[destColumn{n.Stream, n.Column}]
}

func (f *noticeFilter) takeWaiting() map[protocol.StreamID][]string {
	f.mu.Lock()
	defer f.mu.Unlock()
	waiting := f.ifSelected
	f.ifSelected = nil
	return waiting
}

// releaseWarnings shows what a check has said of the streams that are to be loaded for the first time.
func (j *job) releaseWarnings(loads []*state.Load) {
	waiting := j.notices.takeWaiting()
	for _, load := range loads {
		if !load.New {
			continue
		}
		for _, warning := range waiting[load.ID()] {
			j.warn("%s", warning)
		}
	}
}
