package slack

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-faster/jx"
	"golang.org/x/text/unicode/norm"

	"github.com/lighterdata/lighter/connectors/internal/template"
	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
)

// An export is a workspace as Slack packs it.
type export struct {
	tree
	zip      *os.File         // nil for a folder
	root     string           // the folder that holds channels.json, or "."
	lists    map[string]entry // the files in root
	decoder  *jx.Decoder
	buffer   []byte
	lastSign time.Time
}

var listsOfChannels = [][2]string{{"channels.json", "public_channel"}, {"groups.json", "private_channel"}, {"dms.json", "im"}, {"mpims.json", "mpim"}}

func openExport(name string) (*export, error) {
	e := &export{tree: folderTree(name), decoder: jx.Decode(nil, 64<<10)}
	info, err := os.Stat(name)
	if err == nil && !info.IsDir() {
		if e.zip, err = os.Open(name); err == nil {
			e.tree, err = newZipTree(e.zip, info.Size())
		}
	}
	if err != nil {
		return nil, protocol.Configf("cannot read export_path: %v", err).WithHint("give the whole zip that Slack sent, or its folder")
	}
	// An export that was unpacked and packed again is one folder down.
	roots := map[string]map[string]entry{}
	if err := e.walk(func(file entry) error {
		dir, base := path.Dir(file.name), path.Base(file.name)
		if wanted.MatchString(base) {
			if roots[dir] == nil {
				roots[dir] = map[string]entry{}
			}
			roots[dir][base] = file
		}
		return nil
	}); err != nil {
		return nil, err
	}
	maps.DeleteFunc(roots, func(_ string, lists map[string]entry) bool { return lists["channels.json"].read == nil })
	if len(roots) != 1 {
		return nil, protocol.Configf("%s is not the export of one Slack workspace: it has %d files named channels.json", name, len(roots)).
			WithHint("give the zip that Slack sent; of an organization's export, unpack it and give one workspace's folder")
	}
	e.root = slices.Collect(maps.Keys(roots))[0]
	e.lists = roots[e.root]
	return e, nil
}

var wanted = regexp.MustCompile(`^(channels|groups|dms|mpims|users|org_users)\.json$`)

func (e *export) report(context.Context) {}

func (e *export) close() { _ = e.zip.Close() } // it was only read

// teamID is the team of most users, since guests from other workspaces have their own.
func (e *export) teamID(ctx context.Context) (string, error) {
	counts, best := map[string]int{}, "export"
	err := e.users(ctx, func(raw []byte) error {
		if id := textAt(raw, "team_id"); id != "" {
			counts[id]++
			if counts[id] > counts[best] {
				best = id
			}
		}
		return nil
	})
	return best, err
}

func (e *export) users(ctx context.Context, f func([]byte) error) error {
	if users, found := e.lists["users.json"]; found {
		return e.each(ctx, users, f)
	}
	return e.each(ctx, e.lists["org_users.json"], f)
}

func (e *export) channels(ctx context.Context, f func(*channel, []byte) error) error {
	for _, list := range listsOfChannels {
		if err := e.each(ctx, e.lists[list[0]], func(raw []byte) error {
			c := &channel{ID: textAt(raw, "id"), Name: textAt(raw, "name"), kind: list[1]}
			if c.ID == "" {
				return protocol.Configf("a channel has no id")
			}
			return f(c, raw)
		}); err != nil {
			return err
		}
	}
	return nil
}

func byID(channels []*channel) map[string]*channel {
	m := map[string]*channel{}
	for _, c := range channels {
		m[c.ID] = c
	}
	return m
}

// eachIn calls f with each item of the list under a key of an object.
func eachIn(object []byte, key string, f func([]byte) error) (stopped error) {
	_ = jx.DecodeBytes(template.Get(object, key)).Arr(func(d *jx.Decoder) error { // what is not a list has no items
		d.Next()
		raw, err := d.Raw()
		if err == nil {
			stopped = f(raw)
		}
		return cmp.Or(err, stopped)
	})
	return stopped
}

func (e *export) members(ctx context.Context, channels []*channel, f func(*channel, string) error) error {
	selected := byID(channels)
	return e.channels(ctx, func(c *channel, raw []byte) error {
		if selected[c.ID] == nil {
			return nil
		}
		return eachIn(raw, "members", func(id []byte) error { return f(c, template.String(id)) })
	})
}

// days calls f with each file of messages in the channels, and returns the folders that belong to no channel at all.
func (e *export) days(ctx context.Context, channels []*channel, f func(*channel, entry) error) (strays []string, err error) {
	selected, folders, unknown := byID(channels), map[string]string{}, map[string]bool{}
	if err := e.channels(ctx, func(c *channel, _ []byte) error {
		folders[c.ID], folders[norm.NFC.String(cmp.Or(c.Name, c.ID))] = c.ID, c.ID
		return nil
	}); err != nil {
		return nil, err
	}
	err = e.walk(func(file entry) error {
		dir, base := path.Dir(file.name), path.Base(file.name)
		if dir == e.root || path.Dir(dir) != e.root || path.Ext(base) != ".json" || strings.HasPrefix(base, ".") {
			return nil
		}
		folder := norm.NFC.String(path.Base(dir))
		if id, found := folders[folder]; selected[id] != nil {
			return f(selected[id], file)
		} else if !found && !strings.HasPrefix(folder, "FC:") && !strings.HasPrefix(folder, "FC_") { // comments on a canvas
			unknown[folder] = true
		}
		return nil
	})
	return slices.Sorted(maps.Keys(unknown)), err
}

func (e *export) files(ctx context.Context, channels []*channel, f func([]byte) error) error {
	_, err := e.days(ctx, channels, func(_ *channel, file entry) error {
		return e.each(ctx, file, func(message []byte) error {
			if !bytes.Contains(message, []byte(`"files"`)) {
				return nil
			}
			return eachIn(message, "files", f)
		})
	})
	return err
}

// messages reads the channels whose files differ from the last export's.
func (e *export) messages(ctx context.Context, r *messageRead) error {
	digests, err := e.updateDigests(ctx, r)
	if err != nil {
		return err
	}
	reads := map[*channel]*exportedChannel{}
	strays, err := e.days(ctx, r.selected, func(c *channel, _ entry) error {
		if reads[c] == nil {
			before := r.state.Channels[c.ID]
			reads[c] = &exportedChannel{r: r, channel: c, before: before, digest: digests[c.ID], recount: newRecount(before.Spans)}
		}
		reads[c].files++
		return nil
	})
	if err != nil {
		return err
	}
	begun := 0 // a checkpoint must not commit part of a channel
	if _, err = e.days(ctx, r.selected, func(c *channel, file entry) error {
		t := reads[c]
		if t == nil {
			return errors.New("the export changed while it was read")
		}
		if t.isLoaded() && t.before.Spans != nil {
			return nil
		}
		t.read++
		if t.read == 1 {
			begun++
		}
		if err := e.each(ctx, file, t.offer); err != nil || t.read < t.files {
			return err
		}
		if err := t.recount.check(r.req, c); err != nil {
			return err
		}
		begun--
		if begun > 0 {
			r.state.Channels[c.ID] = t.after()
			return nil
		}
		return r.finish(c, t.after())
	}); err != nil {
		return err
	}
	if err := r.out.Checkpoint(r.state); err != nil || strays == nil || len(r.Channels) > 0 {
		return err
	}
	return protocol.Configf("the export has messages in folders that no channel is named after: %s", suggest.List(strays)).
		WithHint("give the zip as Slack sent it, since unpacking can garble names; or name the channels to read under channels; " + lossOfUnread)
}
