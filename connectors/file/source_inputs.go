package file

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/file/internal/xlsxfile"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
)

// A file that no manifest lists gives one input, or one for each file of an archive and each sheet of a workbook.

// inputsOf returns those of the file that has that name in the state.
func (s *source) inputsOf(ctx context.Context, o objstore.Object, name string) ([]*input, error) {
	whole := &input{Object: o, name: printable(name)}
	if _, ext := splitName(o.Key); ext != extZip {
		return s.tablesOf(ctx, whole)
	}
	var members []*member
	err := s.withArchive(ctx, o, func(a *archive) (err error) {
		members, err = a.members()
		return err
	})
	if err != nil {
		return nil, s.about(whole, err)
	}
	var inputs []*input
	var skipped []string
	for _, m := range members {
		_, ext := splitName(m.name)
		isOnlyFile := len(members) == 1 && o.Key == s.key
		if !s.takesExtension(ext) && !isOnlyFile {
			skipped = append(skipped, printable(m.name))
			continue
		}
		tables, err := s.tablesOf(ctx, &input{Object: o, name: whole.name + "/" + printable(m.name), member: m})
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, tables...)
	}
	if skipped != nil {
		sdk.Warnf(ctx, "%s", describeSkipped(skipped, s.store.URL(o.Key)))
	}
	return inputs, nil
}

// takesExtension reports whether a file in a folder or an archive is data.
func (s *source) takesExtension(ext string) bool {
	if s.cfg.Format == "" {
		return formats[ext] != ""
	}
	return formats[ext] == formats[s.cfg.Format] || ext == "" || ext == "txt"
}

// tablesOf gives the file its format, and returns it or else its sheets.
func (s *source) tablesOf(ctx context.Context, f *input) ([]*input, error) {
	_, ext := splitName(unrotated(f.name))
	if ext == "txt" {
		ext = formatCSV
	}
	stated := cmp.Or(s.cfg.Format, ext)
	f.format, f.mayBeDocument = formats[stated], stated == formatJSON || stated == extGeoJSON
	f.folders = folderValues(f.name)
	switch f.format {
	case "":
		return nil, protocol.Configf("the name of %s does not tell its format", s.urlOf(f)).
			WithHint(`set "format" to csv, tsv, jsonl, json, parquet or xlsx; save any other spreadsheet as .xlsx`)
	case formatXLSX:
		sheets, err := s.sheetsOf(ctx, f)
		return sheets, s.about(f, err)
	}
	return []*input{f}, nil
}

func (s *source) sheetsOf(ctx context.Context, f *input) (inputs []*input, err error) {
	var all []xlsxfile.Sheet
	err = s.withWorkbook(ctx, f, func(book *xlsxfile.Workbook) error {
		all = book.Sheets
		return nil
	})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, sheet := range all {
		names = append(names, sheet.Name)
		if s.cfg.Sheet == "" && !sheet.Hidden || strings.EqualFold(sheet.Name, s.cfg.Sheet) {
			one := *f
			one.sheet = &sheet
			inputs = append(inputs, &one)
		}
	}
	switch {
	case inputs == nil && s.cfg.Sheet != "":
		return nil, protocol.Configf("it has no sheet %q", s.cfg.Sheet).WithHint("its sheets are %s", suggest.List(names))
	case len(inputs) > 1 && s.cfg.Stream != "":
		return nil, protocol.Configf(`it has several sheets, and "stream" names one stream`).WithHint(`set "sheet" to one of %s`, suggest.List(names))
	}
	return inputs, nil
}

// withWorkbook calls use with the file as a workbook.
func (s *source) withWorkbook(ctx context.Context, f *input, use func(*xlsxfile.Workbook) error) error {
	if f.member == nil {
		return s.withArchive(ctx, f.Object, func(a *archive) error {
			if a.book == nil {
				book, err := xlsxfile.Open(a.Reader)
				if err != nil {
					return err
				}
				a.book = book
			}
			return use(a.book)
		})
	}
	return s.withUnpacked(ctx, f, func(copied io.ReaderAt) error {
		z, err := openZip(watchedAt{copied, &watched{ctx: ctx, alive: true}}, f.member.size, f.Size)
		if err != nil {
			return err
		}
		book, err := xlsxfile.Open(z)
		if err != nil {
			return err
		}
		defer book.Close()
		return use(book)
	})
}

// addApart gives each of a file's inputs a stream of its own, unless "stream" joins them. A file that is one table gets the name base.
func (s *source) addApart(sets []*fileSet, base string, inputs []*input) []*fileSet {
	hasSeveralMembers := slices.ContainsFunc(inputs, func(f *input) bool { return f.member != inputs[0].member })
	for _, f := range inputs {
		var parts []string
		if f.Key != s.key || !hasSeveralMembers && f.sheet == nil {
			parts = append(parts, base)
		}
		if hasSeveralMembers {
			parts = append(parts, streamNameOf(f.member.name))
		}
		if f.sheet != nil {
			parts = append(parts, cmp.Or(s.cfg.Sheet, f.sheet.Name))
		}
		name := strings.Join(parts, "_")
		if f.Key == s.key {
			name = cmp.Or(s.cfg.Stream, name)
		}
		sets = addInput(sets, protocol.StreamID{Name: printable(name)}, f, true)
	}
	return sets
}

// streamNameOf returns a file's name less its extensions, with its folders.
func streamNameOf(name string) string {
	stem, ext := splitName(name)
	if innerStem, innerExt := splitName(stem); ext == extZip && formats[innerExt] != "" { // as in stock.csv.zip
		stem = innerStem
	}
	return strings.ReplaceAll(path.Join(path.Dir(name), stem), "/", "_")
}

// An unopened file is an archive or a workbook that may still be being written, so that nothing is known of its streams.
type unopened struct {
	name string
	err  error
}

// mayOpenLater reports whether more bytes may cure the error with which a file of a folder was listed.
func (s *source) mayOpenLater(o objstore.Object, err error) bool {
	isOffered := !s.cfg.StreamPerFile
	if s.cfg.Incremental != nil {
		isOffered = *s.cfg.Incremental
	}
	return isOffered && s.isFresh(o) && errors.Is(err, zip.ErrFormat)
}

// checkAllOpened is for a read that no later one goes on from.
func (s *source) checkAllOpened() error {
	if s.unopened == nil {
		return nil
	}
	return s.unopened[0].err
}
