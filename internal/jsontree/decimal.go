package jsontree

import (
	"cmp"
	"math/big"
	"strconv"
	"strings"
)

// NumberLen returns the length of the JSON number that s starts with, or 0.
func NumberLen(s string) int {
	i := 0
	if i < len(s) && s[i] == '-' {
		i++
	}
	end := skipDigits(s, i)
	if end == i {
		return 0
	}
	if s[i] == '0' {
		end = i + 1
	}
	if end < len(s) && s[end] == '.' {
		if j := skipDigits(s, end+1); j > end+1 {
			end = j
		}
	}
	if i = end + 1; i < len(s) && s[end]|0x20 == 'e' {
		if s[i] == '+' || s[i] == '-' {
			i++
		}
		if j := skipDigits(s, i); j > i {
			end = j
		}
	}
	return end
}

// IsNumber reports whether all of s is a JSON number.
func IsNumber(s string) bool { return s != "" && NumberLen(s) == len(s) }

// IsDigits reports whether s consists of an optional minus sign and at least one digit.
func IsDigits(s string) bool {
	s = strings.TrimPrefix(s, "-")
	return s != "" && skipDigits(s, 0) == len(s)
}

func skipDigits(s string, i int) int {
	for i < len(s) && s[i]-'0' < 10 {
		i++
	}
	return i
}

// A Decimal is an exact number: sign × digits × 10^exp. Unlike a big.Rat, a Decimal uses
// memory independent of exp, so 1e999999999 stores one digit.
type Decimal struct {
	sign   int
	digits string // no leading or trailing zeros
	exp    int64
}

// ParseDecimal returns the value of s, which must be a JSON number.
func ParseDecimal(s string) Decimal {
	d := Decimal{sign: 1}
	if s[0] == '-' {
		d.sign, s = -1, s[1:]
	}
	end := skipDigits(s, 0)
	digits, s := s[:end], s[end:]
	if s != "" && s[0] == '.' {
		end = skipDigits(s, 1)
		fraction := strings.TrimRight(s[1:end], "0")
		// The concatenation allocates unless one operand is empty, as for 0.25 and 3.0.
		digits, d.exp, s = strings.TrimLeft(digits, "0")+fraction, -int64(len(fraction)), s[end:]
	}
	if s != "" {
		exp, _ := strconv.ParseInt(s[1:], 10, 60) // on overflow, ParseInt clamps exp to the signed 60-bit range
		d.exp += exp
	}
	d.digits = strings.TrimRight(digits, "0")
	d.exp += int64(len(digits) - len(d.digits))
	if d.digits = strings.TrimLeft(d.digits, "0"); d.digits == "" {
		return Decimal{}
	}
	return d
}

// Compare returns -1, 0 or 1 if d is less than, equal to or greater than e.
func (d Decimal) Compare(e Decimal) int {
	if d.sign != e.sign {
		return cmp.Compare(d.sign, e.sign)
	}
	magnitudeOrder := cmp.Compare(int64(len(d.digits))+d.exp, int64(len(e.digits))+e.exp)
	return d.sign * cmp.Or(magnitudeOrder, strings.Compare(d.digits, e.digits))
}

// IsZero reports whether d is zero.
func (d Decimal) IsZero() bool { return d.sign == 0 }

// IsInteger reports whether d has no fractional part.
func (d Decimal) IsInteger() bool { return d.exp >= 0 }

// Integer formats d without a fraction or exponent. The second result is false if d is not an
// integer or has more than 308 trailing zeros, the maximum decimal exponent of float64.
func (d Decimal) Integer() (string, bool) {
	switch {
	case d.sign == 0:
		return "0", true
	case d.exp < 0 || d.exp > 308:
		return "", false
	case d.sign < 0:
		return "-" + d.digits + strings.Repeat("0", int(d.exp)), true
	}
	return d.digits + strings.Repeat("0", int(d.exp)), true
}

// IsMultipleOf reports whether d is an integer multiple of divisor, which must not be zero.
func (d Decimal) IsMultipleOf(divisor Decimal) bool {
	if d.sign == 0 || d.exp < divisor.exp {
		return d.sign == 0
	}
	modulus, _ := new(big.Int).SetString(divisor.digits, 10)
	ten := big.NewInt(10)
	// Compute remainder one digit at a time, because big.Int parsing is quadratic in len(d.digits).
	var remainder, digit big.Int
	for _, c := range []byte(d.digits) {
		remainder.Mod(remainder.Add(remainder.Mul(&remainder, ten), digit.SetInt64(int64(c-'0'))), modulus)
	}
	remainder.Mul(&remainder, digit.Exp(ten, big.NewInt(d.exp-divisor.exp), modulus))
	return remainder.Mod(&remainder, modulus).Sign() == 0
}

func (d Decimal) appendTo(b []byte) []byte {
	if d.sign < 0 {
		b = append(b, '-')
	}
	b = append(append(b, d.digits...), 'e')
	return strconv.AppendInt(b, d.exp, 10)
}
