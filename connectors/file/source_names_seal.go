package file

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"strings"
)

// If "file_column" is protected, so are the names of the files. A later read compares the names
// of those that have gone, which a digest would not allow. So a state has them encrypted.

// encryptedPrefix starts an encrypted name. No file's own name starts with a slash.
const encryptedPrefix = "/~"

// A nameCipher gives the same text for the same name.
type nameCipher struct {
	secret []byte
	aead   cipher.AEAD
}

func newNameCipher(secret []byte) nameCipher {
	const keySize = 32
	block, _ := aes.NewCipher(derive(secret, "file names", keySize)) // the size is a valid one
	aead, _ := cipher.NewGCM(block)
	return nameCipher{secret, aead}
}

func derive(secret []byte, purpose string, size int) []byte {
	derived, _ := hkdf.Key(sha256.New, secret, nil, purpose, size) // it fails only for thousands of bytes
	return derived
}

func (c nameCipher) encrypt(name string) string {
	nonce := derive(c.secret, "nonce of "+name, c.aead.NonceSize())
	return encryptedPrefix + base64.RawURLEncoding.EncodeToString(c.aead.Seal(nonce, nonce, []byte(name), nil))
}

// decrypt leaves a name as it is unless it was encrypted with this key.
func (c nameCipher) decrypt(name string) string {
	text, isEncrypted := strings.CutPrefix(name, encryptedPrefix)
	sealed, err := base64.RawURLEncoding.DecodeString(text)
	size := c.aead.NonceSize()
	if !isEncrypted || err != nil || len(sealed) < size {
		return name
	}
	plain, err := c.aead.Open(nil, sealed[:size], sealed[size:], nil)
	if err != nil {
		return name
	}
	return string(plain)
}

// protectsNames reports whether the user hashes or leaves out "file_column".
func (r *reading) protectsNames() bool {
	return r.cfg.FileColumn != "" && isProtected(r.req, r.cfg.FileColumn)
}
