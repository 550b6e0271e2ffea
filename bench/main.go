// Command bench benchmarks Catena against peer libraries. README.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

type settings struct {
	roundCount      int
	benchtime       time.Duration
	skipSlow        bool
	profile         bool
	outputDirectory string
}

func main() {
	log.SetFlags(0)
	var s settings
	names := flag.String("rows", strings.Join(listGroups(), ","), "comma-separated rows to run")
	flag.IntVar(&s.roundCount, "rounds", 10, "number of runs of each benchmark")
	flag.DurationVar(&s.benchtime, "benchtime", 200*time.Millisecond, "duration of each benchmark run")
	flag.BoolVar(&s.skipSlow, "skip-slow", false, "skip Genkit's 100 KB typed stream, which takes quadratic time")
	flag.BoolVar(&s.profile, "profile", false, "write a CPU profile of each of Catena's benchmarks, which adds a small overhead")
	flag.StringVar(&s.outputDirectory, "out", "out", "output directory for binaries, results and profiles")
	flag.Parse()
	if flag.NArg() > 0 || s.roundCount < 1 || s.benchtime <= 0 {
		log.Fatal("bench: expected no positional arguments, and positive -rounds and -benchtime; see -help")
	}
	if err := runComparison(s, strings.Split(*names, ",")); err != nil {
		log.Fatal("bench: ", err)
	}
}

func runComparison(s settings, names []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	selectedRows, err := selectRows(names)
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join("libs", catenaLibrary)); err != nil {
		return errors.New("run this in the bench directory")
	}
	if s.outputDirectory, err = filepath.Abs(s.outputDirectory); err != nil {
		return err
	}
	if err := os.MkdirAll(s.outputDirectory, 0o750); err != nil {
		return err
	}

	rawResults, err := runJobs(ctx, s, planJobs(selectedRows, s))
	if err != nil {
		return err
	}
	path := filepath.Join(s.outputDirectory, "results.txt")
	if err := os.WriteFile(path, rawResults, 0o600); err != nil {
		return err
	}
	summary, err := runCommand(newGoCommand(ctx, ".", "tool", "benchstat", "-table", ".name", "-col", "/lib", "-ignore", ".config", path))
	if err != nil {
		return err
	}
	m, err := readMedians(rawResults)
	if err != nil {
		return err
	}
	fmt.Printf("%s\n", summary)
	return printTable(os.Stdout, selectedRows, m)
}
