package protocol

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Problems collects mistakes in what the user wrote, so that all are reported at once.
type Problems struct {
	list problemList
}

// Add notes a mistake, or each of another [Problems.Err]. origin, such as
// "lighter.yaml:3:7", may be empty.
func (p *Problems) Add(origin string, err error) {
	if many, ok := errors.AsType[problemList](err); ok {
		for _, f := range many {
			p.Add(origin, &f)
		}
		return
	}
	f := *AsFailure(err)
	if origin != "" {
		f.Message = origin + ": " + f.Message
	}
	if !slices.Contains(p.list, f) {
		p.list = append(p.list, f)
	}
}

// Err returns one [ConfigError] with every mistake, or nil.
func (p *Problems) Err() error {
	if len(p.list) == 0 {
		return nil
	}
	f := &Failure{Kind: ConfigError, Err: p.list}
	if len(p.list) == 1 {
		f.Hint = p.list[0].Hint
	}
	return f
}

type problemList []Failure

func (list problemList) Unwrap() []error {
	causes := make([]error, len(list))
	for i := range list {
		causes[i] = &list[i]
	}
	return causes
}

func (list problemList) Error() string {
	const most = 50
	if len(list) == 1 {
		return list[0].Message
	}
	shown := list[:min(most, len(list))]
	var b strings.Builder
	fmt.Fprintf(&b, "%d problems:", len(list))
	for i, f := range shown {
		b.WriteString("\n  " + strings.ReplaceAll(f.Message, "\n", "\n  "))
		if last := i == len(shown)-1; f.Hint != "" && (last || shown[i+1].Hint != f.Hint) {
			b.WriteString("\n    " + f.Hint)
		}
	}
	if len(list) > most {
		fmt.Fprintf(&b, "\n  and %d more", len(list)-most)
	}
	return b.String()
}
