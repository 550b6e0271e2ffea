package jsonrepair

import (
	"encoding/json"
	"testing"

	"github.com/kaptinlin/jsonrepair"

	"github.com/catena/catena/bench/internal/work"
)

func BenchmarkRepair(b *testing.B) {
	work.MeasureRepair(b, func(response string) (v work.Review, _ error) {
		doc, err := jsonrepair.Repair(response)
		if err != nil {
			return v, err
		}
		err = json.Unmarshal([]byte(doc), &v)
		return v, err
	})
}
