package header

import "github.com/lighterdata/lighter/connectors/file/internal/window"

// Settings say what the user knows of a table's header.
type Settings struct {
	Header   *bool `json:"header" group:"csv" title:"Header" doc:"Whether the first row names the columns. Without one they are column_1, column_2 and so on."`
	SkipRows *int  `json:"skip_rows" group:"csv" min:"0" title:"Rows to skip" doc:"How many lines come before the header. Default: blank lines and a title."`
	// TotalRows is left out of the JSON when it is not set, so that the digest of the settings is that of older states.
	TotalRows string `json:"total_rows,omitempty" group:"csv" enum:"skip,keep" title:"Rows of totals" doc:"What to do with rows whose first cell is the word Total. Default: stop if the last row is one."`
}

// HasHeader reports whether some row names the columns.
func (s Settings) HasHeader() bool { return s.Header == nil || *s.Header }

// FindsTitle reports whether the header's place is left to [TitleRows].
func (s Settings) FindsTitle() bool { return s.HasHeader() && s.SkipRows == nil }

// Check fails if the first of the rows may not be the header, and no setting says that it is.
func (s Settings) Check(rows []Row) error {
	if len(rows) == 0 {
		return nil
	}
	if s.FindsTitle() {
		if err := checkIsFirst(rows); err != nil {
			return err
		}
	}
	if s.Header == nil {
		return checkIsNames(rows)
	}
	return nil
}

// CheckUnnamed fails if half of a table's columns have values but no name, as they do below a title.
// Both lists are by column, and hasValues covers all rows. The first column that is used often has no name, and does not count.
func (s Settings) CheckUnnamed(line int64, isUnnamed, hasValues []bool) error {
	named, unnamed := 0, 0
	isFirst := true
	for i := range isUnnamed {
		switch {
		case !isUnnamed[i]:
			named++
		case !hasValues[i]:
			continue
		case !isFirst:
			unnamed++
		}
		isFirst = false
	}
	if !s.FindsTitle() || unnamed == 0 || unnamed < named {
		return nil
	}
	return window.Ambiguousf(line, "the row gives no name to %d of the columns, so it may be a title", unnamed).WithHint(skipHint)
}
