package csvfile

import (
	"cmp"
	"strings"

	"github.com/lighterdata/lighter/connectors/file/internal/header"
	"github.com/lighterdata/lighter/protocol"
)

// Options are the settings for CSV and TSV. Each overrides what [Scan] would find out.
type Options struct {
	Delimiter string `json:"delimiter" group:"csv" title:"Delimiter" doc:"One character, or tab. Default: the comma, semicolon, tab or bar that the file uses."`
	Quote     string `json:"quote" group:"csv" title:"Quote" doc:"One character, or none. Default: the double quote."`
	Escape    string `json:"escape" group:"csv" title:"Escape" doc:"A character, usually the backslash, that makes the next quote, delimiter or line end ordinary text."`
	header.Settings
	ShortRows    string   `json:"short_rows" group:"csv" enum:"fail,pad" default:"fail" title:"Short rows" doc:"What to do with a row that has too few fields: fail, or pad it with nulls."`
	NullValues   []string `json:"null_values" group:"csv" title:"Null values" doc:"Texts that stand for null, such as NA. An empty field without quotes always does."`
	Decimal      string   `json:"decimal" group:"csv" enum:"point,comma" title:"Decimal mark" doc:"Needed where the file leaves it open, as with 1,234."`
	DateOrder    string   `json:"date_order" group:"csv" enum:"dmy,mdy" title:"Date order" doc:"Needed where the file leaves it open, as with 01/02/2024."`
	FormulaGuard bool     `json:"formula_guard" group:"csv" default:"true" title:"Formula guard" doc:"Remove the apostrophe that destination-file puts before text which a spreadsheet would run."`
}

// Validate checks what a schema cannot.
func (o *Options) Validate() error {
	_, err := o.syntax()
	return err
}

// syntax leaves the delimiter zero if it is not set.
func (o *Options) syntax() (s syntax, err error) {
	words := strings.NewReplacer("tab", "\t", `\t`, "\t", "none", "")
	for _, setting := range []struct {
		name, value string
		to          *byte
	}{{"delimiter", o.Delimiter, &s.delimiter}, {"quote", cmp.Or(o.Quote, `"`), &s.quote}, {"escape", o.Escape, &s.escape}} {
		switch value := words.Replace(setting.value); {
		case len(value) > 1, value == "\n", value == "\r":
			return s, protocol.Configf("%q must be one ASCII character", setting.name)
		case value != "":
			*setting.to = value[0]
		}
	}
	if s.escape == s.quote {
		s.escape = 0 // a doubled quote is always understood
	}
	if s.delimiter != 0 && (s.delimiter == s.quote || s.delimiter == s.escape) {
		return s, protocol.Configf(`"delimiter" must differ from "quote" and "escape"`)
	}
	return s, nil
}
