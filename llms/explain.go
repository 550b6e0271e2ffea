package llms

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A Plan describes how a model requests a parser's output format.
type Plan struct {
	OutputEncoding

	// Schema is the schema as sent to the provider, or nil for format instructions.
	Schema json.RawMessage

	// Instructions is the text that is added to the prompt, if any.
	Instructions string

	// Lost lists the parser's constraints that Schema does not express.
	Lost []UnenforcedConstraint

	// PassedOver has one error for each method of higher priority that was skipped.
	PassedOver []error
}

// An UnenforcedConstraint is a constraint that the provider does not enforce. The
// parser still validates the response against the complete schema.
type UnenforcedConstraint struct {
	Path       string // the path within the output value, such as "/steps/*/minutes"; a type used twice is listed once
	Constraint string // a description, such as "at most 3 items"
}

// Explain returns the plan for a request with parser, which is any
// outputparser.OutputParser, and tools. Explain sends no request and needs no API key,
// so a test can assert which constraints each model enforces. An output format that m
// does not support is [ErrUnsupported], as in a call.
//
// The plan reflects the methods that the server has rejected in earlier calls, and
// cannot predict further rejections.
func (m *Model) Explain(parser interface{ Prepare(*Request) error }, tools ...Tool) (*Plan, error) {
	plan, err := m.buildPlan(parser.Prepare, tools)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", m, err)
	}
	return plan, nil
}

func (m *Model) buildPlan(prepare func(*Request) error, tools []Tool) (*Plan, error) {
	if m.config.err != nil {
		return nil, m.config.err
	}
	req := Prompt("?")
	req.Tools, req.Settings = tools, m.config.settings
	if err := prepare(req); err != nil {
		return nil, err
	}
	if err := req.validate(); err != nil {
		return nil, err
	}
	serviceWithoutKey := m.service
	serviceWithoutKey.KeyEnv = nil
	conn, err := m.config.resolveConnection(serviceWithoutKey)
	if err != nil {
		return nil, err
	}
	var plan Plan
	negotiator := m.newMethodNegotiator(conn, req)
	_, err = negotiator.negotiate(func(r *providerRequest) (*Response, error) {
		plan = Plan{OutputEncoding: r.encoding, Instructions: r.instructions, PassedOver: negotiator.skipReasons}
		if r.schema != nil {
			plan.Schema = slices.Clone(r.schema.JSON)
			for _, constraint := range r.schema.Unenforced {
				plan.Lost = append(plan.Lost, UnenforcedConstraint(constraint))
			}
		}
		return nil, nil
	})
	return &plan, err
}

// String returns one line for the method, each skipped method and each unenforced constraint.
func (p *Plan) String() string {
	summary := string(p.Method)
	switch {
	case p.Deferred:
		summary = "deferred until the tool calls end"
	case p.Method == "":
		summary = "no output format is requested"
	case p.Dialect != "":
		summary += " in " + string(p.Dialect)
	}
	if p.ToolChoiceRelaxed {
		summary += ", unforced"
	}
	lines := []string{summary}
	for _, err := range p.PassedOver {
		lines = append(lines, "passed over: "+strings.TrimPrefix(err.Error(), ErrUnsupported.Error()+": "))
	}
	for _, l := range p.Lost {
		lines = append(lines, "not enforced: "+l.Path+": "+l.Constraint)
	}
	return strings.Join(lines, "\n")
}
