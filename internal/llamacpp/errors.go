package llamacpp

import (
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// ErrDownload reports that the model could not be downloaded from Hugging Face.
var ErrDownload = errors.New("the model could not be downloaded")

var upgradeHint = "llama-server may be older than build 9222: install a current build, for example with `" + InstallCommand(runtime.GOOS) + "`"

// diagnoseStartFailure returns an error that explains, from the server's log, why
// the process exited before loading the model.
func (s *Server) diagnoseStartFailure() error {
	log := strings.ToLower(string(s.log))
	logContains := func(substrings ...string) bool {
		return slices.ContainsFunc(substrings, func(text string) bool { return strings.Contains(log, text) })
	}
	var hint string
	switch {
	case logContains("error while loading shared libraries", "library not loaded"):
		hint = "a system library is missing: install the one named below (libgomp.so is in the package libgomp1 on Debian and Ubuntu)"
	case logContains("invalid argument:", "error while handling argument"):
		hint = "a flag was rejected: check the flags passed to local.WithArgs; " + upgradeHint
	case logContains("failed to allocate", "out of memory"):
		hint = "the server ran out of memory: use a smaller model, or lower local.WithSlots or local.WithContextSize"
	case logContains("failed to download", "download failed"):
		return fmt.Errorf("%w: check the name (owner/repo:quant) and the network, set HF_TOKEN if the model is gated, or pass the path of a GGUF file: %s",
			ErrDownload, s.DescribeExit())
	case logContains("failed to load model", "error loading model", "failed to read magic"):
		hint = "the model did not load: check that it is a complete GGUF file, and that llama.cpp is new enough for it"
	case s.cmd.ProcessState.ExitCode() == 1 && !errorKeywordPattern.MatchString(log):
		// llama-server logs asynchronously, and under CPU load can exit before writing the error message.
		hint = "the server exited without logging an error: if the model is a file, check that it is a complete GGUF file"
	default:
		hint = "the server did not start: if it was killed, the model may need more memory than is available"
	}
	return fmt.Errorf("%s: %s", hint, s.DescribeExit())
}

// DescribeExit returns the exit status of the server process and the last error
// lines of its log. The process must have exited.
func (s *Server) DescribeExit() string {
	text := fmt.Sprintf("%s exited (%v)", Program, s.cmd.ProcessState)
	for _, line := range extractErrorLines(string(s.log)) {
		text += "\n\t" + line
	}
	return text
}

// logPrefixPattern matches the timestamp and level at the start of a log line.
var logPrefixPattern = regexp.MustCompile(`^[\d.]+ ([DIWE]) `)

// extractErrorLines returns the last 8 lines of log that are not at debug or info
// level, each truncated to 200 characters.
func extractErrorLines(log string) []string {
	var lines []string
	isBelowWarning := false // an unprefixed line inherits the previous level unless it matches errorKeywordPattern
	for line := range strings.Lines(log) {
		if match := logPrefixPattern.FindStringSubmatch(line); match != nil {
			line, isBelowWarning = line[len(match[0]):], match[1] == "D" || match[1] == "I"
		} else if isBelowWarning && errorKeywordPattern.MatchString(line) {
			isBelowWarning = false
		}
		if line = strings.TrimSpace(line); line != "" && !isBelowWarning {
			lines = append(lines, fmt.Sprintf("%.200s", line))
		}
	}
	return lines[max(0, len(lines)-8):]
}

var errorKeywordPattern = regexp.MustCompile(`(?i)error|fail|abort|assert|terminate`)

// A tailBuffer retains the last tailBufferBytes bytes of its input.
type tailBuffer []byte

const tailBufferBytes = 16 << 10

func (t *tailBuffer) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-tailBufferBytes):]
	return len(p), nil
}
