package web

import (
	"errors"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/web/sandbox"
)

// isUpload reports whether the request's body is a file, which has a limit of its own.
func isUpload(r *http.Request) bool {
	return r.Method == http.MethodPut && strings.HasPrefix(strings.TrimPrefix(r.URL.Path, apiPrefix), "/files/")
}

// A patientBody gives each read its own deadline, so that a large file may take as long as it keeps coming.
type patientBody struct{ *request }

func (b patientBody) Read(p []byte) (int, error) {
	_ = b.control.SetReadDeadline(time.Now().Add(readPatience)) // without it, the server's holds
	return b.Body.Read(p)
}

func (s *Server) upload(r *request) (any, error) {
	var err error = &http.MaxBytesError{Limit: s.maxUpload}
	if r.ContentLength <= s.maxUpload {
		err = s.reg.Sandbox.Write(r.PathValue("path"), patientBody{r}, r.URL.Query().Get("replace") == "true")
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, &protocol.Failure{
			Kind: protocol.ConfigError, Message: "the file is over the limit of " + s.uploadLimit(), Err: err,
			Hint: "compress it, copy it into the data folder, or raise --max-upload",
		}
	}
	return nil, err
}

func (s *Server) uploadLimit() string { return humanize.IBytes(uint64(s.maxUpload)) }

// A download is an answer that is one of the data folder's files.
type download struct{ *os.File }

func (s *Server) download(r *request) (any, error) {
	f, err := s.reg.Sandbox.Open(r.PathValue("path"))
	return download{f}, err
}

// write has the browser save the file, and never show it as a page of ours.
func (d download) write(w http.ResponseWriter, r *http.Request) {
	defer d.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": filepath.Base(d.Name())}))
	var modified time.Time
	if info, err := d.Stat(); err == nil {
		modified = info.ModTime()
	}
	http.ServeContent(w, r, "", modified, d)
}

func (s *Server) deleteFile(r *request) (any, error) {
	name := r.PathValue("path")
	if !isConfirmed(r) {
		text := "It cannot be brought back. A connection that reads or writes it may fail."
		if database, isLog := sandbox.DatabaseOfLog(name); isLog {
			text = "It is part of the database " + database + ". Without it, that loses its latest changes and may be corrupt."
		}
		return warn(r, warning{Title: "Delete " + name + "?", Text: text, Button: "Delete the file"})
	}
	return done(folderPath(s.reg.Sandbox.FolderOf(name)), "deleted"), s.reg.Sandbox.Remove(name)
}

func filePath(name string) string { return (&url.URL{Path: "/files/" + name}).EscapedPath() }

func folderPath(name string) string { return "/files?" + url.Values{"folder": {name}}.Encode() }

// A folderView is a folder with the way to it, and what an upload into it needs.
type folderView struct {
	*sandbox.Listing
	Way       []sandbox.Entry
	Limit     int64
	LimitText string
}

func (s *Server) folderView(folder string) (folderView, error) {
	listing, err := s.reg.Sandbox.List(folder)
	v := folderView{Listing: listing, Way: []sandbox.Entry{{Name: "Data folder"}}, Limit: s.maxUpload, LimitText: s.uploadLimit()}
	for name := range strings.FieldsFuncSeq(folder, func(r rune) bool { return r == '/' }) {
		v.Way = append(v.Way, sandbox.Entry{Name: name, Path: path.Join(v.Way[len(v.Way)-1].Path, name)})
	}
	return v, err
}

func (s *Server) filesPage(r *request) (any, error) {
	v, err := s.folderView(r.URL.Query().Get("folder"))
	return page{template: "files", Title: "Files", Section: "files", Data: v}, err
}

// pickFile answers with the folder that is nearest to what a path's input holds.
func (s *Server) pickFile(r *request) (any, error) {
	v, err := s.folderView(s.reg.Sandbox.FolderOf(r.URL.Query().Get("near")))
	if err != nil {
		return nil, err
	}
	return dialog("picker", v)
}
