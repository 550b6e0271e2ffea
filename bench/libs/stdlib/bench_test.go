package stdlib

import (
	"encoding/json"
	"testing"

	"github.com/catena/catena/bench/internal/work"
)

func BenchmarkRender(b *testing.B) {
	work.MeasureRender(b, func(c work.Change) ([]string, error) {
		system, user := c.ConcatenatePrompt()
		return []string{system, user}, nil
	}, func(texts []string) []string { return texts })
}

func BenchmarkSteps(b *testing.B) {
	var steps []func(int) (int, error)
	for range work.StepCount {
		steps = append(steps, func(n int) (int, error) { return n + 1, nil })
	}
	work.MeasureSteps(b, func(n int) (_ int, err error) {
		for _, step := range steps {
			if n, err = step(n); err != nil {
				return 0, err
			}
		}
		return n, nil
	})
}

func BenchmarkDecode(b *testing.B) {
	work.MeasureDecode(b, work.Unvalidated, func(response string) (v work.Review, err error) {
		err = json.Unmarshal([]byte(response), &v)
		return v, err
	})
}

func BenchmarkStream(b *testing.B) {
	work.MeasureStream(b, func(chunks []string) func(func(work.Review)) (work.Review, error) {
		return func(emit func(work.Review)) (work.Review, error) {
			var s scanner
			for _, chunk := range chunks {
				s.write(chunk)
				emit(s.review)
			}
			return s.review, nil
		}
	})
}
