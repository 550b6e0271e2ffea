package jsontree_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/jsontree"
)

func generateString(r *rand.Rand, alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(text)
}

// generateNumber uses r to generate a JSON number with only the digits 0, 1, 2, 5 and 9, so that
// equal values and multiples are frequent.
func generateNumber(r *rand.Rand) string {
	length := []int{2, 2, 2, 30}[r.IntN(4)]
	text := generateString(r, "-", r.IntN(2))
	if r.IntN(3) == 0 {
		text += "0"
	} else {
		text += generateString(r, "1259", 1) + generateString(r, "00125", r.IntN(length))
	}
	if r.IntN(2) == 0 {
		text += "." + generateString(r, "00125", 1+r.IntN(length))
	}
	if r.IntN(2) == 0 {
		text += generateString(r, "eE", 1) + generateString(r, "+-", r.IntN(2)) + generateString(r, "0012", 1+r.IntN(2))
	}
	return text
}

func TestDecimal_MatchesBigRat(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	outcomeCounts := map[string]int{}
	for range 20_000 {
		a, b := generateNumber(r), generateNumber(r)
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		d, e := jsontree.ParseDecimal(a), jsontree.ParseDecimal(b)

		require.Equal(t, x.Cmp(y), d.Compare(e), "%s compared with %s", a, b)
		require.Equal(t, x.Sign() == 0, d.IsZero(), a)
		require.Equal(t, x.IsInt(), d.IsInteger(), a)
		digits, isInteger := d.Integer()
		if require.Equal(t, x.IsInt(), isInteger, a); isInteger {
			require.Equal(t, x.Num().String(), digits, a)
		}
		v, w := jsontree.Value{Kind: jsontree.Number, Text: a}, jsontree.Value{Kind: jsontree.Number, Text: b}
		require.Equal(t, x.Cmp(y) == 0, jsontree.Equal(&v, &w), "%s compared with %s", a, b)
		require.Equal(t, x.Cmp(y) == 0, v.Canonical() == w.Canonical(), "%s compared with %s", a, b)
		if y.Sign() != 0 {
			isMultiple := new(big.Rat).Quo(x, y).IsInt()
			require.Equal(t, isMultiple, d.IsMultipleOf(e), "%s divided by %s", a, b)
			outcomeCounts[fmt.Sprint(x.Cmp(y) == 0, isMultiple && x.Sign() != 0)]++
		}
	}
	assert.Len(t, outcomeCounts, 3, "the sample must contain equal pairs, unequal multiples and non-multiples")
}

func TestDecimal_DoesNotExpandLargeExponents(t *testing.T) {
	parseDecimal := jsontree.ParseDecimal
	ascendingNumbers := []string{"-1e99999999999999999999", "-1e999999999", "-1e-999999999", "0e999999999", "1e-99999999999999999999", "1", "9e999999998", "1e999999999"}
	for i := 1; i < len(ascendingNumbers); i++ {
		assert.Equal(t, -1, parseDecimal(ascendingNumbers[i-1]).Compare(parseDecimal(ascendingNumbers[i])), ascendingNumbers[i])
	}
	largeNumber := parseDecimal("1e999999999")
	assert.True(t, largeNumber.IsInteger())
	assert.True(t, largeNumber.IsMultipleOf(parseDecimal("0.0025")))
	assert.False(t, largeNumber.IsMultipleOf(parseDecimal("3")))
	assert.True(t, parseDecimal(strings.Repeat("3", 100_000)).IsMultipleOf(parseDecimal("3")))
	_, ok := largeNumber.Integer()
	assert.False(t, ok)
}

func TestNumberLen_ReturnsLongestValidPrefix(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	for range 20_000 {
		text := generateString(r, "0019-+.eE/:", r.IntN(8))
		expected := len(text)
		for expected > 0 && !json.Valid([]byte(text[:expected])) {
			expected--
		}
		require.Equal(t, expected, jsontree.NumberLen(text), text)
		require.Equal(t, json.Valid([]byte(text)), jsontree.IsNumber(text), text)
	}
}
