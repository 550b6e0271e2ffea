package main

import (
	"bufio"
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/catena/catena/examples/internal/tutorial"
)

const maxLineBytes = 16 << 20

// An inputLine holds a parsed ticket or a parse error.
type inputLine struct {
	lineNumber int
	ticket     Ticket
	err        error
}

type inputFile struct {
	file      *os.File
	lineCount int   // 0 for a pipe, which can be read only once
	err       error // the read error that stopped yieldLines
}

func openInput(path string) (*inputFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	in := &inputFile{file: file}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		for range in.yieldLines {
			in.lineCount++
		}
		if _, err := file.Seek(0, io.SeekStart); err != nil || in.err != nil {
			return nil, errors.Join(in.err, err, file.Close())
		}
	}
	return in, nil
}

// yieldLines calls yield with each non-blank line of in.file, and stores any read error in in.err.
func (in *inputFile) yieldLines(yield func(inputLine) bool) {
	scanner := bufio.NewScanner(tutorial.NewBOMReader(in.file))
	scanner.Buffer(nil, maxLineBytes)
	lineNumber := 1
	for ; scanner.Scan(); lineNumber++ {
		if text := bytes.TrimSpace(scanner.Bytes()); len(text) > 0 && !yield(parseLine(lineNumber, text)) {
			return
		}
	}
	if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
		in.err = fmt.Errorf("%s:%d: the line is longer than 16 MB", in.file.Name(), lineNumber)
	} else if err != nil {
		in.err = fmt.Errorf("%s:%d: %w", in.file.Name(), lineNumber, err)
	}
}

func parseLine(lineNumber int, text []byte) inputLine {
	l := inputLine{lineNumber: lineNumber}
	if err := json.Unmarshal(text, &l.ticket, json.MatchCaseInsensitiveNames(true)); err != nil {
		l.err = fmt.Errorf("expected one JSON object in UTF-8 on each line: %w", err)
	} else if strings.TrimSpace(l.ticket.Text) == "" {
		l.err = errors.New(`"text" is missing or empty`)
	}
	return l
}
