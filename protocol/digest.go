package protocol

// CommandDigest returns a [Digest] for each stream of Request.Catalog that the connector can
// make one of. It covers the rows that a full read would give, and the columns of the stream's
// schema in their order. A stream's primary key says which columns choose a row's bucket.
const CommandDigest Command = "digest"

// A Digest stands for all rows of a stream. It is worked out where the rows are, so two
// systems can be compared without sending them. It is never stored.
type Digest struct {
	Stream StreamID `json:"stream"`
	// Scheme names the way in which it was made. Only digests of one scheme can be compared.
	Scheme string `json:"scheme"`
	// Buckets holds those that have rows, in the order of their ids.
	Buckets List[Bucket] `json:"buckets"`
}

// A Bucket is the rows whose keys have one hash. Two that are equal hold equal rows.
type Bucket struct {
	ID   int   `json:"id"`
	Rows int64 `json:"rows"`
	// Sum is that of the rows' hashes, in digits. Unlike XOR, it counts a row that is there twice.
	Sum string `json:"sum"`
}
