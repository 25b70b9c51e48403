package work

import (
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// Contents are all that a queue holds. They last only as long as their job.
type Contents struct {
	Workers map[int]presence `json:"workers"`
	Offers  []*offer         `json:"offers"`
}

// presence says whether it is worth waiting for a worker's offers.
type presence string

const (
	notJoined    presence = ""
	mayOffer     presence = "may offer"
	doneOffering presence = "done offering"
)

// An offer is the splits of one stream that its owner has yet to account for.
type offer struct {
	Owner int `json:"owner"`
	Load
	Waiting []protocol.Split `json:"waiting"`
	// Readers are the other workers that have taken a split.
	Readers []int    `json:"readers"`
	Results []Result `json:"results"`
}

func (c *Contents) setPresence(worker int, p presence) {
	if c.Workers == nil {
		c.Workers = map[int]presence{}
	}
	c.Workers[worker] = p
}

func (c *Contents) offerOf(owner int) *offer {
	for _, o := range c.Offers {
		if o.Owner == owner {
			return o
		}
	}
	return nil
}

func (c *Contents) withdraw(owner int) {
	c.Offers = slices.DeleteFunc(c.Offers, func(o *offer) bool { return o.Owner == owner })
}

// release reports whether the worker had a split of the offer.
func (o *offer) release(worker int) bool {
	i := slices.Index(o.Readers, worker)
	if i >= 0 {
		o.Readers = slices.Delete(o.Readers, i, i+1)
	}
	return i >= 0
}
