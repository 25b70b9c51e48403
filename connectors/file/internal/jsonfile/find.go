package jsonfile

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/file/internal/window"
	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
)

const (
	// searchDepth is the most names in a path that is found.
	searchDepth = 8
	// mostNoted bounds the lists of names in a search.
	mostNoted = 20
)

// usualNames are those under which a list is one of records even while it is empty.
var usualNames = []string{"data", "features", "items", "records", "results", "rows", "value"}

// A Finding says where the records of a file are.
type Finding struct {
	// Path is for [NewReader].
	Path string
	// Beside names fields that are not read, since they are not on the path.
	Beside []string
	// Inner is the path of a list that was not taken, since the object around it has an id and so is a record itself.
	Inner string
}

// A search gathers what one object holds.
type search struct {
	scanner
	lists, emptyLists, others []string
	hasID                     bool
}

// FindRecords looks for the list of objects in a file that is one object. It fails if there are several.
// If the file may still grow and stops inside that object, it returns [io.ErrUnexpectedEOF].
func FindRecords(r io.Reader, mayGrow bool) (Finding, error) {
	s := &search{scanner: scanner{in: window.New(r, window.Size)}}
	isOneObject, err := s.run()
	switch {
	case s.unended && mayGrow:
		return Finding{}, io.ErrUnexpectedEOF
	case err != nil || !isOneObject:
		return Finding{}, err
	case s.hasID && len(s.lists) > 0:
		return Finding{Inner: s.lists[0]}, nil
	case s.hasID:
		return Finding{}, nil
	case len(s.lists) > 1:
		return Finding{}, protocol.CodeAmbiguousFile.Refusef("it has several lists of objects: %s", suggest.List(s.lists)).
			WithHint(`set "records" to the one to read, or to "." to read the whole file as one record`)
	case len(s.lists) == 1:
		return Finding{Path: s.lists[0], Beside: slices.Concat(s.others, s.emptyLists)}, nil
	}
	for _, path := range s.emptyLists {
		isAlone := len(s.emptyLists) == 1 && len(s.others) == 0
		if isAlone || slices.Contains(usualNames, path) {
			return Finding{Path: path}, nil
		}
	}
	return Finding{}, nil
}

func (s *search) run() (isOneObject bool, err error) {
	c, err := s.peek()
	if err != nil || c != '{' {
		return false, ignoreEOF(err)
	}
	if err := s.object("", 1); err != nil {
		return false, err
	}
	_, err = s.peek()
	return err != nil, ignoreEOF(err)
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (s *search) object(prefix string, depth int) error {
	s.consume()
	for first := true; ; first = false {
		name, found, err := s.field(first)
		if err != nil || !found {
			return err
		}
		c, err := s.peekInside()
		if err != nil {
			return err
		}
		path := prefix + name
		switch {
		case c == '{' && depth < searchDepth && name != "":
			err = s.object(path+".", depth+1)
		case c == '[' && name != "":
			err = s.list(path)
		default:
			s.hasID = s.hasID || depth == 1 && isID(name)
			s.others = noted(s.others, path)
			err = s.skip(0)
		}
		if err != nil {
			return err
		}
	}
}

func isID(name string) bool {
	lower := strings.ToLower(name)
	return lower == "id" || strings.HasSuffix(lower, "_id") || strings.HasSuffix(name, "Id")
}

func (s *search) list(path string) error {
	s.consume()
	c, err := s.peekInside()
	if err != nil {
		return err
	}
	switch c {
	case '{':
		s.lists = noted(s.lists, path)
	case ']':
		s.emptyLists = noted(s.emptyLists, path)
	default:
		s.others = noted(s.others, path)
	}
	return s.skipElements(true, 0)
}

func noted(paths []string, path string) []string {
	if len(paths) == mostNoted {
		return paths
	}
	return append(paths, path)
}
