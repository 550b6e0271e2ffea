package main

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/catena/catena/eval"
	"github.com/catena/catena/examples/internal/tutorial"
)

//go:embed tasks.jsonl
var tasksJSONL string

// A Task holds an input text and the name of its output schema.
type Task struct {
	Schema string `json:"shape"`
	Text   string `json:"text"`
}

// The names of the task sets that the -set flag selects.
const (
	tuningSet  = "tuning"
	heldOutSet = "held-out"
)

// loadCases returns the tasks in set, which may be "all". The expected values have
// different types, so the output type is any and eval compares their JSON.
func loadCases(set string) ([]eval.Case[Task, any], error) {
	if set != "all" && set != tuningSet && set != heldOutSet {
		return nil, fmt.Errorf("unknown set %q, expected all, %s or %s", set, tuningSet, heldOutSet)
	}
	text, err := io.ReadAll(tutorial.NewUTF8Reader(strings.NewReader(tasksJSONL)))
	if err != nil {
		return nil, fmt.Errorf("tasks.jsonl: %w", err)
	}
	var cases []eval.Case[Task, any]
	for i, line := range strings.Split(string(text), "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		var row struct {
			Task
			ID       string          `json:"id"`
			Category string          `json:"part"`
			HeldOut  bool            `json:"held_out"`
			Expected json.RawMessage `json:"want"`
		}
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			return nil, fmt.Errorf("tasks.jsonl:%d: expected one JSON object on each line: %w", i+1, err)
		}
		if variantFactories[row.Schema] == nil || row.Text == "" || row.Expected == nil {
			return nil, fmt.Errorf(`tasks.jsonl:%d: a task needs a "text", a "want" and a "shape" from schemas.go`, i+1)
		}
		taskSet := tuningSet
		if row.HeldOut {
			taskSet = heldOutSet
		}
		if set == "all" || set == taskSet {
			cases = append(cases, eval.Case[Task, any]{Name: row.ID, Tags: []string{row.Category, taskSet}, In: row.Task, Want: row.Expected})
		}
	}
	return cases, nil
}
