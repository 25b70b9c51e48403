package file

import (
	"iter"
	"strings"
)

// A hashList holds hashes as a state saves them, so that a checkpoint need not encode them again.
// Each is cut to [hashBits], and written as [hashDigits] digits of base 64.
type hashList string

const (
	// With 54 bits, two lists of 100,000 share a hash by chance less than once in a million times.
	hashBits   = hashDigits * digitBits
	hashDigits = 9
	digitBits  = 6
	alphabet   = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
)

// shortHash returns as much of a hash as a list holds.
func shortHash(hash uint64) uint64 { return hash & (1<<hashBits - 1) }

func appendHash(list []byte, hash uint64) []byte {
	for shift := hashBits - digitBits; shift >= 0; shift -= digitBits {
		list = append(list, alphabet[hash>>shift%uint64(len(alphabet))])
	}
	return list
}

func (l hashList) len() int { return len(l) / hashDigits }

func (l hashList) at(i int) hashList { return l[i*hashDigits : (i+1)*hashDigits] }

// all yields the short hashes.
func (l hashList) all() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for i := range l.len() {
			var hash uint64
			for _, digit := range []byte(l.at(i)) {
				hash = hash<<digitBits | uint64(strings.IndexByte(alphabet, digit))
			}
			if !yield(hash) {
				return
			}
		}
	}
}

// sample returns at most count hashes, evenly spaced from the first to the last.
func (l hashList) sample(count int) hashList {
	if l.len() <= count {
		return l
	}
	var sample []byte
	for i := range count {
		sample = append(sample, l.at(i*(l.len()-1)/(count-1))...)
	}
	return hashList(sample)
}
