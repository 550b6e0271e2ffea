package main

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/catena/catena/bench/internal/work"
)

// A job is one benchmark of one library.
type job struct {
	bench, lib string
	roundCount int
}

// planJobs returns the deduplicated jobs for rows, each with at most s.roundCount rounds.
func planJobs(rows []row, s settings) []job {
	var jobs []job
	addJob := func(bench, lib string) {
		j := job{bench, lib, s.roundCount}
		switch {
		case bench == longStreamBenchmark && lib == "genkit" && s.skipSlow:
			return
		case bench == longStreamBenchmark && lib == "genkit", bench == programBenchmark:
			j.roundCount = 1
		case bench == connectionsBenchmark:
			j.roundCount = min(s.roundCount, 3)
		}
		if !slices.Contains(jobs, j) {
			jobs = append(jobs, j)
		}
	}
	for _, r := range rows {
		for _, lib := range slices.Concat([]string{catenaLibrary}, r.peers, r.baselines) {
			addJob(r.bench, lib)
		}
		for _, t := range r.targets {
			if t.dependency != "" {
				addJob(t.dependency, catenaLibrary)
			}
		}
	}
	return jobs
}

// runJobs builds the binaries for jobs, runs s.roundCount rounds, and returns the results in Go's
// benchmark format, in the order of jobs.
func runJobs(ctx context.Context, s settings, jobs []job) ([]byte, error) {
	isBuilt := map[string]bool{}
	for _, j := range jobs {
		if path := j.getBinaryPath(s); !isBuilt[path] {
			log.Print("building ", filepath.Base(path))
			if err := j.build(ctx, path); err != nil {
				return nil, err
			}
			isBuilt[path] = true
		}
	}

	results := map[job][]byte{}
	for round := range s.roundCount {
		log.Printf("round %d of %d", round+1, s.roundCount)
		for _, j := range orderRoundJobs(jobs, round) {
			measurements, err := j.run(ctx, s)
			if err != nil {
				return nil, fmt.Errorf("%s of %s: %w", j.bench, j.lib, err)
			}
			results[j] = fmt.Appendf(results[j], "Benchmark%s %s\n", formatResultName(j.bench, j.lib), measurements)
		}
	}
	var rawResults []byte
	for _, j := range jobs {
		rawResults = append(rawResults, results[j]...)
	}
	return rawResults, nil
}

// formatResultName joins bench and lib into a result name, so that benchstat prints one table per
// benchmark and one column per library.
func formatResultName(bench, lib string) string { return flattenName(bench) + "/lib=" + lib }

func flattenName(bench string) string { return strings.ReplaceAll(bench, "/", "_") }

// orderRoundJobs returns the jobs that run in the zero-based round, shuffled with round as the
// seed. The jobs of one benchmark are adjacent, so that they run under similar system load.
func orderRoundJobs(jobs []job, round int) []job {
	roundJobs := slices.DeleteFunc(slices.Clone(jobs), func(j job) bool { return round >= j.roundCount })
	rand.New(rand.NewPCG(1, uint64(round))).Shuffle(len(roundJobs), func(a, b int) { roundJobs[a], roundJobs[b] = roundJobs[b], roundJobs[a] })
	slices.SortStableFunc(roundJobs, func(a, b job) int { return strings.Compare(a.bench, b.bench) })
	return roundJobs
}

func (j job) getBinaryPath(s settings) string {
	if j.bench == programBenchmark {
		return filepath.Join(s.outputDirectory, j.lib)
	}
	return filepath.Join(s.outputDirectory, j.lib+".test")
}

func (j job) build(ctx context.Context, path string) error {
	args := []string{"test", "-c", "-vet=off", "-o", path}
	if j.bench == programBenchmark {
		args = []string{"build", "-ldflags=-s -w", "-o", path}
	}
	_, err := runCommand(newGoCommand(ctx, filepath.Join("libs", j.lib), args...))
	return err
}

// run executes j once in a new process, with s.benchtime and s.profile, and returns the result line
// without the benchmark name.
func (j job) run(ctx context.Context, s settings) (string, error) {
	srv := startServer()
	defer srv.Close()
	runBinary := func(args ...string) ([]byte, error) {
		cmd := exec.CommandContext(ctx, j.getBinaryPath(s), args...)
		// cmd.Env contains only the port, so no API key, proxy or telemetry setting applies.
		cmd.Env = []string{work.PortVariable + "=" + srv.port()}
		return runCommand(cmd)
	}

	if j.bench == programBenchmark {
		out, err := runBinary(srv.port())
		if err != nil {
			return "", err
		}
		if string(out) != expectedCity+"\n" {
			return "", fmt.Errorf("printed %q, expected %s", out, expectedCity)
		}
		return measureBinary(j.getBinaryPath(s))
	}

	benchtime := s.benchtime.String()
	if j.bench == connectionsBenchmark {
		benchtime = "1x"
	}
	args := []string{"-test.run=^$", "-test.bench=^Benchmark" + strings.ReplaceAll(j.bench, "/", "$/^") + "$", "-test.benchtime=" + benchtime}
	if s.profile && j.lib == catenaLibrary {
		args = append(args, "-test.cpuprofile="+filepath.Join(s.outputDirectory, flattenName(j.bench)+".prof"))
	}
	out, err := runBinary(args...)
	if err != nil {
		return "", err
	}
	if j.bench == connectionsBenchmark && srv.connectionCount.Load() > 0 {
		return fmt.Sprintf("1 %d connections", srv.connectionCount.Load()), nil
	}
	for line := range strings.Lines(string(out)) {
		if f := strings.Fields(line); len(f) >= 4 && strings.HasPrefix(f[0], "Benchmark"+j.bench) {
			return strings.Join(f[1:], " "), nil
		}
	}
	return "", fmt.Errorf("no result in:\n%s", out)
}

// measureBinary returns a result line with the size of the binary at path and the
// number of modules that the binary links, including the benchmarked library.
func measureBinary(path string) (string, error) {
	file, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("1 %d modules %d binary-B", len(info.Deps), file.Size()), nil
}

func newGoCommand(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	return cmd
}

// runCommand returns the standard output of cmd. An error includes both output streams.
func runCommand(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return out, nil
}
