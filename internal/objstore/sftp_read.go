package objstore

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/pkg/sftp"
)

// sftpReadAhead is how much is asked for at once. The library sends its pieces side by side, which hides the server's distance.
const sftpReadAhead = 2 << 20

func (s *sftpServer) Read(ctx context.Context, o Object, offset, length int64) (io.ReadCloser, error) {
	file, err := s.client.Open("/" + o.Key)
	if err != nil {
		return nil, changedIfGone(s.URL(o.Key), s.failure(o.Key, err))
	}
	r := s.newReader(ctx, file, o, offset, length)
	if err := r.unchanged(); err != nil {
		_ = file.Close()
		return nil, err
	}
	return r, nil
}

func (s *sftpServer) newReader(ctx context.Context, file *sftp.File, o Object, offset, length int64) *sftpReader {
	return &sftpReader{ctx: ctx, server: s, file: file, object: o, offset: offset, end: min(offset+length, o.Size)}
}

// An sftpReader gives all the bytes of its range, or fails. It fails too if the file was written in place meanwhile.
type sftpReader struct {
	ctx    context.Context
	server *sftpServer
	file   *sftp.File
	object Object
	// offset is that of the first byte which has not been fetched.
	offset, end int64
	// unread is the rest of buffer.
	buffer, unread []byte
}

func (r *sftpReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if err := r.fetch(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *sftpReader) fetch() error {
	if r.offset >= r.end {
		return io.EOF
	}
	if err := r.ctx.Err(); err != nil {
		return err
	}
	// The buffer starts small, for those who read only a header.
	size := min(max(4*int64(len(r.buffer)), 64<<10), sftpReadAhead, r.end-r.offset)
	if int64(len(r.buffer)) < size {
		r.buffer = make([]byte, size)
	}
	piece := r.buffer[:size]
	n, err := r.file.ReadAt(piece, r.offset)
	isShort := n < len(piece)
	if isShort || r.offset+size == r.end {
		if err := r.unchanged(); err != nil {
			return err
		}
	}
	if isShort {
		return r.server.failure(r.object.Key, cmp.Or(err, io.ErrUnexpectedEOF))
	}
	r.offset += size
	r.unread = piece
	return nil
}

func (r *sftpReader) unchanged() error {
	was := r.object
	info, err := r.file.Stat()
	if err != nil {
		return r.server.failure(was.Key, err)
	}
	isSame := info.Size() == was.Size && info.ModTime().Equal(was.Written)
	if isSame || was.MayGrow && info.Size() > was.Size {
		return nil
	}
	return Changed(r.server.URL(was.Key))
}

func (r *sftpReader) Close() error { return r.server.failure(r.object.Key, r.file.Close()) }

func (s *sftpServer) Get(ctx context.Context, key string) ([]byte, string, error) {
	file, err := s.client.Open("/" + key)
	if err != nil {
		return nil, "", s.failure(key, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, "", s.failure(key, err)
	}
	if info.Size() > MaxSmall {
		return nil, "", fmt.Errorf("%s: %w", s.URL(key), errTooLarge)
	}
	data, err := io.ReadAll(s.newReader(ctx, file, s.object(key, info), 0, info.Size()))
	return data, contentTag(data), err
}
