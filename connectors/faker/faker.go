// Package faker is a source of made-up shop data, for trying Lighter and for tests.
//
// Every row is a function of the seed and its id, so a larger count only adds rows.
package faker

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// Source is source-faker.
var Source = sdk.NewSource(sdk.Info{
	Name:        "source-faker",
	Title:       "Sample data",
	Description: "Made-up users, products and orders.",
}, func(_ context.Context, cfg Config) (shop, error) { return shop{cfg}, nil })

// Config is the config of source-faker.
type Config struct {
	Count int64 `json:"count" title:"Users" doc:"How many users to make. Each has two orders." default:"1000" min:"0" max:"1000000000"`
	Seed  int64 `json:"seed" title:"Seed" doc:"The same seed gives the same rows." default:"0"`
}

const (
	productCount    = 100
	ordersPerUser   = 2
	checkpointEvery = 100_000
)

type user struct {
	ID        int64     `json:"id"`
	Name      string    `json:"name"`
	Email     string    `json:"email"`
	City      *string   `json:"city"`
	Active    bool      `json:"active"`
	CreatedAt time.Time `json:"created_at"`
}

type product struct {
	ID    int64       `json:"id"`
	Name  string      `json:"name"`
	Price json.Number `json:"price"`
	Tags  []string    `json:"tags"`
}

type order struct {
	ID        int64     `json:"id"`
	UserID    int64     `json:"user_id"`
	ProductID int64     `json:"product_id"`
	Quantity  int32     `json:"quantity"`
	Status    string    `json:"status"`
	CreatedAt time.Time `json:"created_at"`
}

var (
	opening    = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	firstNames = []string{"Amara", "Bo", "Chen", "Dara", "Emil", "Farah", "Gus", "Hana", "Ivo", "Zoë"}
	lastNames  = []string{"Alder", "Birch", "Cedar", "Elm", "Hazel", "Larch", "Maple", "Rowan"}
	cities     = []string{"Antwerp", "Busan", "Durban", "Gdańsk", "Santos", "Valparaíso", "横浜"}
	materials  = []string{"brass", "canvas", "cork", "hemp", "oak", "steel"}
	goods      = []string{"anchor", "buoy", "cleat", "fender", "lantern", "oar", "winch"}
	statuses   = []string{"new", "paid", "shipped", "delivered", "cancelled"}
)

type shop struct{ Config }

func (s shop) Identity(context.Context) (protocol.Identity, error) {
	return protocol.Identity{Address: fmt.Sprintf("faker:seed-%d", s.Seed)}, nil
}

func (s shop) Streams(context.Context) ([]sdk.Stream, error) {
	return []sdk.Stream{
		table(s, "users", s.Count, newUser),
		table(s, "products", productCount, newProduct),
		table(s, "orders", s.Count*ordersPerUser, newOrder),
	}, nil
}

const stateVersion = 1

// A state holds the id of the last row that was sent.
type state struct {
	Version int   `json:"version"`
	ID      int64 `json:"id"`
}

// table returns the stream of rows 1 to count.
func table[T any](s shop, name string, count int64, row func(*rand.Rand, int64) T) sdk.Stream {
	return sdk.Stream{
		Name: name, Columns: sdk.ColumnsOf[T](), Key: []string{"id"}, Incremental: true, Cursor: "id",
		Read: func(_ context.Context, req *sdk.Request, out *sdk.Emitter) error {
			var last state
			if err := req.Resume(&last); err != nil {
				return err
			}
			if last.Version > stateVersion {
				return protocol.CodeNewerFormat.Refusef("the saved state is of a newer format").WithHint("upgrade the connector")
			}
			last.Version = stateVersion
			out.Estimate(max(0, count-last.ID))
			seed := rand.NewPCG(0, 0)
			random := rand.New(seed)
			for last.ID < count {
				last.ID++
				seed.Seed(uint64(s.Seed), uint64(last.ID))
				if err := out.Record(row(random, last.ID)); err != nil {
					return err
				}
				if last.ID%checkpointEvery == 0 && last.ID < count {
					if err := out.Checkpoint(last); err != nil {
						return err
					}
				}
			}
			return out.Checkpoint(last)
		},
	}
}

func pick(r *rand.Rand, from []string) string { return from[r.IntN(len(from))] }

func newUser(r *rand.Rand, id int64) user {
	first, last := pick(r, firstNames), pick(r, lastNames)
	u := user{
		ID: id, Name: first + " " + last, Email: fmt.Sprintf("%s%d@example.com", strings.ToLower(last), id),
		Active: r.IntN(5) > 0, CreatedAt: opening.Add(time.Duration(id) * time.Second),
	}
	if r.IntN(10) > 0 {
		u.City = new(pick(r, cities))
	}
	return u
}

func newProduct(r *rand.Rand, id int64) product {
	material, good := pick(r, materials), pick(r, goods)
	return product{
		ID: id, Name: material + " " + good, Tags: []string{material, good},
		Price: json.Number(fmt.Sprintf("%d.%02d", 1+r.IntN(400), r.IntN(100))),
	}
}

func newOrder(r *rand.Rand, id int64) order {
	userID := (id + ordersPerUser - 1) / ordersPerUser
	return order{
		ID: id, UserID: userID, ProductID: 1 + r.Int64N(productCount), Quantity: 1 + r.Int32N(5),
		Status: pick(r, statuses), CreatedAt: opening.Add(time.Hour + time.Duration(id)*time.Second),
	}
}
