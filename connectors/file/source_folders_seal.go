package file

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/protocol"
)

// A state is stored in the destination too, and it names every file. So the value of a
// folder whose column is hashed or left out is replaced there by a keyed digest.

var sealedValue = regexp.MustCompile(`^~[0-9a-f]{24}$`)

// mapFolders returns the name with each key=value folder replaced.
func mapFolders(name string, replace func(folder string, v folderValue) string) string {
	if !strings.Contains(name, "=") {
		return name
	}
	parts := strings.Split(name, "/")
	for i, folder := range parts[:len(parts)-1] {
		if v, isValue := parseFolder(folder); isValue {
			parts[i] = replace(folder, v)
		}
	}
	return strings.Join(parts, "/")
}

// withoutValue replaces all that follows a folder's key.
func withoutValue(folder, by string) string {
	key, _, _ := strings.Cut(folder, "=")
	return key + "=" + by
}

func sealFolder(folder string, key []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(folder))
	return withoutValue(folder, fmt.Sprintf("~%.12x", mac.Sum(nil)))
}

// isProtected reports whether the user has named the column to be hashed or left out.
func isProtected(req *sdk.Request, column string) bool {
	return slices.ContainsFunc(req.Protection.Names, func(name string) bool { return colname.Same(name, column) })
}

// hiddenFolderKey returns a key of the set's folders whose column does not arrive as it is, or "".
func (set *fileSet) hiddenFolderKey(isHidden func(column string) bool) string {
	for _, f := range set.files {
		for _, v := range f.folders {
			if isHidden(v.key) {
				return v.key
			}
		}
	}
	return ""
}

func hides(req *sdk.Request, column string) bool {
	return isProtected(req, column) || isLeftOut(req, column)
}

// shownName returns the file's name for "file_column".
func (r *reading) shownName(f *input) string {
	return mapFolders(f.name, func(folder string, v folderValue) string {
		if isProtected(r.req, v.key) {
			return withoutValue(folder, "*")
		}
		return folder
	})
}

// checkCanSeal fails if a state would have to hold a protected value in plain.
func (r *reading) checkCanSeal() error {
	column := r.set.hiddenFolderKey(func(column string) bool { return isProtected(r.req, column) })
	if r.protectsNames() {
		column = r.cfg.FileColumn
	}
	if column == "" || r.req.Protection.Key != nil {
		return nil
	}
	return protocol.CodeHashKeyMissing.Refusef("the column %q is left out, but it is in the names of files or folders, which the checkpoint must tell apart", column).
		WithHint("set hash_key, under which the checkpoint can hide those names; or use mode overwrite")
}

// sealed returns the state as it is saved.
func (r *reading) sealed(s state) state {
	if !r.sealsNames() {
		return s
	}
	return s.renamed(r.sealedName)
}

// sealedName returns a file's name as it is saved.
func (r *reading) sealedName(name string) string {
	switch {
	case !r.sealsNames():
		return name
	case r.protectsNames():
		return newNameCipher(r.req.Protection.Key).encrypt(name)
	}
	return mapFolders(name, r.sealIfHidden)
}

func (r *reading) sealsNames() bool { return r.req.Protection.Key != nil && r.req.Protection.Hides() }

func (r *reading) sealIfHidden(folder string, v folderValue) string {
	if hides(r.req, v.key) && !sealedValue.MatchString(v.value) {
		return sealFolder(folder, r.req.Protection.Key)
	}
	return folder
}

// unsealed returns a saved state with its names decrypted, and with those of the folders that are still there.
func (r *reading) unsealed(s state) state {
	plain := map[string]string{}
	for _, f := range r.set.files {
		mapFolders(f.name, func(folder string, _ folderValue) string {
			plain[sealFolder(folder, r.req.Protection.Key)] = folder
			return folder
		})
	}
	names := newNameCipher(r.req.Protection.Key)
	unsealFolder := func(folder string, _ folderValue) string { return cmp.Or(plain[folder], folder) }
	return s.renamed(func(name string) string { return mapFolders(names.decrypt(name), unsealFolder) })
}

func (s state) renamed(rename func(name string) string) state {
	files := make(map[string]fileState, len(s.Files))
	for name, f := range s.Files {
		files[rename(name)] = f
	}
	s.Files, s.Gone = files, slices.Clone(s.Gone)
	for i := range s.Gone {
		s.Gone[i].Name = rename(s.Gone[i].Name)
	}
	return s
}

// covers returns the test of whether the state has a file at its version. It
// needs no key, since it knows a file with a sealed name by the rest of that, and one with an encrypted name by its version.
func (s state) covers() func(*input) bool {
	withoutValues := func(name string) string {
		return mapFolders(name, func(folder string, _ folderValue) string { return withoutValue(folder, "") })
	}
	sealed := map[[2]string]bool{}
	for name, f := range s.Files {
		switch {
		case f.Version == "":
		case strings.HasPrefix(name, encryptedPrefix):
			sealed[[2]string{encryptedPrefix, f.Version}] = true
		case strings.Contains(name, "=~"):
			sealed[[2]string{withoutValues(name), f.Version}] = true
		}
	}
	isSealed := func(f *input) bool {
		stamp := f.stamp(time.Now())
		return sealed[[2]string{withoutValues(f.name), stamp}] || sealed[[2]string{encryptedPrefix, stamp}]
	}
	return func(f *input) bool { return f.isVersion(s.Files[f.name].Version) || len(sealed) > 0 && isSealed(f) }
}
