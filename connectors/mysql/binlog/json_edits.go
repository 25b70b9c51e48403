package binlog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
)

// The operations of a partial JSON update.
const (
	editReplace = iota
	editInsert
	editRemove
)

// AppendEditedJSON is [AppendJSON] for a document after the edits of a partial update.
func AppendEditedJSON(dst, document, edits []byte) ([]byte, error) {
	root := parseJSON(document)
	c := cursor{data: edits}
	for len(c.data) > 0 {
		operation := c.number(1)
		path, isRooted := bytes.CutPrefix(c.take(int(c.packed())), []byte("$"))
		var value jsonValue
		if operation != editRemove {
			value = parseJSON(c.take(int(c.packed())))
		}
		if c.isDamaged || !isRooted {
			return dst, ErrDamaged
		}
		if err := root.edit(operation, path, value); err != nil {
			return dst, err
		}
	}
	return root.appendTo(dst, 0)
}

// firstStep matches a place in an array, counted from its start or its end, or a key with or without quotes.
var firstStep = regexp.MustCompile(`^(?:\[(\d+)\]|\[(last)(?:-(\d+))?\]|\.("(?:[^"\\]|\\.)*")|\.([^.\["]+))`)

// edit applies an operation at a path below the value.
func (v *jsonValue) edit(operation uint64, path []byte, value jsonValue) error {
	if len(path) == 0 && operation == editReplace {
		*v = value
		return nil
	}
	step := firstStep.FindSubmatch(path)
	if step == nil {
		return ErrDamaged
	}
	rest, isKey := path[len(step[0]):], path[0] == '.'
	if !isKey && !v.isArray() { // any other value passes for an array of itself alone
		return v.edit(operation, rest, value)
	}
	if isKey && !v.isObject() {
		return ErrDamaged
	}
	if err := v.open(); err != nil {
		return err
	}
	place, key, found := v.find(step)
	switch {
	case len(rest) == 0 && operation == editInsert && (!isKey || !found):
		v.members = slices.Insert(v.members, place, jsonMember{key, value})
	case !found:
		return ErrDamaged
	case len(rest) == 0 && operation == editRemove:
		v.members = slices.Delete(v.members, place, place+1)
	case len(rest) == 0:
		v.members[place].jsonValue = value
	default:
		return v.members[place].edit(operation, rest, value)
	}
	return nil
}

// open makes the members of an object or array ready to be edited.
func (v *jsonValue) open() error {
	if v.isEdited {
		return nil
	}
	err := v.each(func(m jsonMember) error {
		v.members = append(v.members, m)
		return nil
	})
	v.isEdited = true
	return err
}

// find returns the place that a match of [firstStep] names, or where that would be inserted.
func (v *jsonValue) find(step [][]byte) (place int, key []byte, found bool) {
	index, last, fromLast, quotedKey, key := step[1], step[2], step[3], step[4], step[5]
	if v.isArray() {
		place, _ = strconv.Atoi(string(index))
		if last != nil {
			back, _ := strconv.Atoi(string(fromLast))
			place = len(v.members) - 1 - back
		}
		return min(max(place, 0), len(v.members)), nil, 0 <= place && place < len(v.members)
	}
	var unquoted string
	if json.Unmarshal(quotedKey, &unquoted) == nil {
		key = []byte(unquoted)
	}
	place, found = slices.BinarySearchFunc(v.members, key, func(m jsonMember, key []byte) int {
		return cmp.Or(cmp.Compare(len(m.key), len(key)), bytes.Compare(m.key, key))
	})
	return place, key, found
}
