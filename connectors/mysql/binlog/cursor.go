package binlog

// A cursor reads the fields of an event. Past its end it gives nothing, and is damaged from then on.
type cursor struct {
	data      []byte
	isDamaged bool
}

func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.data) {
		c.data, c.isDamaged = nil, true
		return nil
	}
	taken := c.data[:n:n]
	c.data = c.data[n:]
	return taken
}

// number reads n bytes, the lowest first.
func (c *cursor) number(n int) uint64 { return little(c.take(n)) }

// packed reads a number whose first byte says how long it is.
func (c *cursor) packed() uint64 {
	switch first := c.number(1); first {
	case 0xfc:
		return c.number(2)
	case 0xfd:
		return c.number(3)
	case 0xfe:
		return c.number(8)
	default:
		return first
	}
}

func (c *cursor) err() error {
	if c.isDamaged {
		return ErrDamaged
	}
	return nil
}

func little(b []byte) (n uint64) {
	for i, v := range b {
		n |= uint64(v) << (8 * i)
	}
	return n
}

func big(b []byte) (n uint64) {
	for _, v := range b {
		n = n<<8 | uint64(v)
	}
	return n
}

// signed extends the sign of a number of so many bytes.
func signed(n uint64, size int) int64 {
	unused := 64 - 8*size
	return int64(n<<unused) >> unused
}

func bitmapSize(bits int) int { return (bits + 7) / 8 }

func isSet(bitmap []byte, i int) bool { return i/8 < len(bitmap) && bitmap[i/8]&(1<<(i%8)) != 0 }
