package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestSnakeCase(t *testing.T) {
	for name, want := range map[string]string{
		"Order ID": "order_id", "orderID": "order_id", "HTTPStatus": "http_status", "userIDs": "user_ids", "Price ($)": "price",
		"_id": "_id", "address2Line": "address2_line", "GrößeÄnderung": "größe_änderung", "名前": "名前", "a--b": "a_b", "%": "%",
		"reactions_+1": "reactions_plus_1", "-1": "minus_1", "2024-01": "2024_01",
	} {
		assert.Equal(t, want, snakeCase(name), name)
	}
}

func TestARenamedObjectGivesItsFieldsTheirPrefix(t *testing.T) {
	l := NewLearner(&Stream{Names: SnakeCase, Renames: map[string]string{"user": "By", "user.home": "at", "user.id": "uid"}})
	assert.Equal(t, "By_first_name", l.NameFor([]string{"user", "firstName"}))
	assert.Equal(t, "at_city", l.NameFor([]string{"user", "home", "city"}))
	assert.Equal(t, "uid", l.NameFor([]string{"user", "id"}))
}

func TestANameThatWasGivenIsKeptWhateverComesLater(t *testing.T) {
	spellings := rapid.SliceOfDistinct(rapid.SampledFrom([]string{"user_id", "userId", "User ID", "UserID", "id", "ID"}), rapid.ID)
	testenv.Check(t, func(t *rapid.T) {
		s, given := &Stream{Names: SnakeCase}, map[string]string{}
		var fields []string
		for _, field := range spellings.Draw(t, "fields") {
			fields = rapid.Permutation(append(fields, field)).Draw(t, "order")
			var claims []claim
			for _, field := range fields {
				c := s.claimOf(Column{Name: field})
				c.former = given[field]
				claims = append(claims, c)
			}
			taken := map[string]bool{}
			for i, name := range settle(claims, taken) {
				require.Contains(t, []string{"", name}, given[fields[i]])
				given[fields[i]] = name
			}
			require.Len(t, taken, len(fields))
		}
	})
}
