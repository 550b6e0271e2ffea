package llamacpp

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

// A progressReporter writes the status of a starting server for the user.
type progressReporter struct {
	out        io.Writer
	terminal   *os.File // AsTerminal(out); nil unless out is a terminal
	modelName  string
	startTime  time.Time
	statusLine string // the last status line, which is redrawn on a terminal
}

// AsTerminal returns w as a file if w is a terminal, and otherwise nil.
func AsTerminal(w io.Writer) *os.File {
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return f
	}
	return nil
}

func newProgressReporter(out io.Writer, model string, fromHub bool) *progressReporter {
	out = cmp.Or(out, io.Discard)
	p := &progressReporter{out: out, terminal: AsTerminal(out), modelName: GetModelName(model), startTime: time.Now()}
	if fromHub {
		fmt.Fprintf(out, "Getting %s from Hugging Face, or from its cache\n", model)
	} else {
		p.reportLoading()
	}
	return p
}

// reportLoading redraws the elapsed seconds if p.terminal is not nil. Otherwise only
// the first call prints a line to p.out.
func (p *progressReporter) reportLoading() {
	// The line omits the model name, because a line that wraps cannot be redrawn.
	line := fmt.Sprintf("Loading the model: %ds", int(time.Since(p.startTime).Seconds()))
	switch {
	case p.terminal != nil && line != p.statusLine:
		fmt.Fprint(p.out, "\r", line)
	case p.statusLine == "":
		fmt.Fprintln(p.out, "Loading the model")
	}
	p.statusLine = line
}

// reportResult clears the status line and, if err is nil, prints the load time.
func (p *progressReporter) reportResult(err error) {
	if p.terminal != nil && p.statusLine != "" {
		fmt.Fprintf(p.out, "\r%*s\r", len(p.statusLine), "")
	}
	if err == nil {
		fmt.Fprintf(p.out, "Loaded %s in %.1fs\n", p.modelName, time.Since(p.startTime).Seconds())
	}
}
