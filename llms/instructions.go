package llms

import "slices"

// insertInstructions returns messages with instructions in every placeholder. If there is no
// placeholder and appendToUser is set, instructions is appended to the last user message.
//
// Adjacent text parts are merged, because some servers insert a newline between parts
// and other servers accept only plain strings.
func insertInstructions(messages []Message, instructions string, appendToUser bool) []Message {
	out := make([]Message, 0, len(messages))
	for _, m := range messages {
		if slices.ContainsFunc(m.Parts, func(p Part) bool { return p.InstructionsPlaceholder }) {
			appendToUser = false
			if m.Parts = fillPlaceholders(m.Parts, instructions); len(m.Parts) == 0 {
				continue
			}
		}
		out = append(out, m)
	}
	if !appendToUser || instructions == "" {
		return out
	}
	for i, m := range slices.Backward(out) {
		switch parts := m.Parts; {
		case m.Role != RoleUser:
			continue
		case len(parts) == 1 && parts[0].isText():
			out[i].Parts = []Part{{Text: parts[0].Text + "\n\n" + instructions}}
		default:
			out[i].Parts = fillPlaceholders(append(slices.Clip(parts), Part{Text: "\n\n"}, Part{InstructionsPlaceholder: true}), instructions)
		}
		return out
	}
	return append(out, User(instructions))
}

func fillPlaceholders(parts []Part, instructions string) []Part {
	out := make([]Part, 0, len(parts))
	for _, p := range parts {
		if p.InstructionsPlaceholder {
			p = Part{Text: instructions}
		}
		switch lastIndex := len(out) - 1; {
		case p == Part{}:
		case p.isText() && lastIndex >= 0 && out[lastIndex].isText():
			out[lastIndex].Text += p.Text
		default:
			out = append(out, p)
		}
	}
	return out
}
