package jsonv2

import (
	"encoding/json/v2"
	"testing"

	"github.com/catena/catena/bench/internal/work"
)

func BenchmarkDecode(b *testing.B) {
	work.MeasureDecode(b, work.Unvalidated, func(response string) (v work.Review, err error) {
		err = json.Unmarshal([]byte(response), &v)
		return v, err
	})
}
