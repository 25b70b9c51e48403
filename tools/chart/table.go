package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const header = "| Route | Baseline | Lighter | Sling | Peak MiB |"

// A route is a row of the table.
type route struct {
	name         string
	ratio, sling figure
}

// A figure is the first number of a cell, as it is written there. It is empty if the cell has none.
type figure string

func (f figure) value() float64 {
	v, _ := strconv.ParseFloat(string(f), 64) // none is 0
	return v
}

var number = regexp.MustCompile(`\d+(\.\d+)?`)

// readRoutes returns the rows that have a ratio.
func readRoutes(page string) (routes []route, err error) {
	_, table, _ := strings.Cut(page, header+"\n")
	table, _, _ = strings.Cut(table, "\n\n")
	for _, row := range strings.Split(strings.TrimSpace(table), "\n")[1:] {
		cells := strings.Split(row, "|")
		if len(cells) != strings.Count(header, "|")+1 {
			return nil, fmt.Errorf("this row does not have the table's columns: %s", row)
		}
		cell := func(i int) figure { return figure(number.FindString(cells[i])) }
		r := route{name: strings.TrimSpace(cells[1]), ratio: cell(3), sling: cell(4)}
		if r.ratio != "" {
			routes = append(routes, r)
		}
	}
	if routes == nil {
		return nil, errors.New("the page has no figures under " + header)
	}
	return routes, nil
}
