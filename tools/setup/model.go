package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/catena/catena/internal/llamacpp"
	"github.com/catena/catena/llms/local"
)

// A hubModel is a safetensors model on Hugging Face, which must be converted to GGUF.
type hubModel struct {
	repo, revision string
	files          []pinnedFile
}

var smolLM2 = hubModel{
	repo:     "HuggingFaceTB/SmolLM2-135M-Instruct",
	revision: "12fd25f77366fa6b3b4b768ec3050bf629380bac",
	files: []pinnedFile{
		{"config.json", "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a"},
		{"generation_config.json", "87b916edaaab66b3899b9d0dd0752727dff6666686da0504d89ae0a6e055a013"},
		{"special_tokens_map.json", "2b7379f3ae813529281a5c602bc5a11c1d4e0a99107aaa597fe936c1e813ca52"},
		{"tokenizer.json", "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c"},
		{"tokenizer_config.json", "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df"},
		{"model.safetensors", "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c"},
	},
}

// prepareDemoModel returns CATENA_MODEL if set, else local.Default if the llama-server at
// serverPath has cached or can download that model, else the path of the test model.
func (i *installer) prepareDemoModel(ctx context.Context, serverPath string) (string, error) {
	if model := os.Getenv("CATENA_MODEL"); model != "" {
		return model, nil
	}
	err := llamacpp.EnsureCached(ctx, llamacpp.Config{Program: serverPath, Model: local.Default, Progress: i.out},
		"Downloading the default model (834 MB, Apache-2.0).")
	if err == nil {
		return local.Default, nil
	}
	if !errors.Is(err, llamacpp.ErrDownload) {
		return "", fmt.Errorf("%s: %w", local.Default, err)
	}
	_, details, _ := strings.Cut(err.Error(), "\n")
	i.printStatus("The default model could not be downloaded:\n%s", details)
	i.printStatus("Using the test model instead. It is very small, so its output matches the schema but is of low quality.")
	return i.cache.TestModelPath(), i.installTestModel(ctx, serverPath)
}

// installTestModel downloads and converts the test model unless its file exists. serverPath locates
// llama-quantize. The final rename is atomic, so the model file is never incomplete.
func (i *installer) installTestModel(ctx context.Context, serverPath string) error {
	path := i.cache.TestModelPath()
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	quantizerPath, err := findQuantizer(serverPath)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	workDir, err := os.MkdirTemp(filepath.Dir(path), "partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(workDir)

	i.printStatus("Downloading %s (271 MB, Apache-2.0).", i.testModel.repo)
	hubURL := strings.TrimRight(cmp.Or(os.Getenv("MODEL_ENDPOINT"), os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
	for _, file := range i.testModel.files {
		if err := i.downloadFile(ctx, hubURL+"/"+i.testModel.repo+"/resolve/"+i.testModel.revision, file, workDir); err != nil {
			return err
		}
	}

	i.printStatus("Converting it to %s, with a converter that Go first downloads and builds.", path)
	f16Path, q8Path := filepath.Join(workDir, "f16.gguf"), filepath.Join(workDir, "q8.gguf")
	convertCmd := exec.CommandContext(ctx, "go", "-C", filepath.Join("tools", "convert"), "run", ".", workDir, f16Path)
	convertCmd.Env = append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0")
	if err := runCapturingOutput(convertCmd); err != nil {
		return err
	}
	// The converter does not recognize this model's pre-tokenizer. With the default
	// pre-tokenizer, most prompts are tokenized differently than in training.
	if err := runCapturingOutput(exec.CommandContext(ctx, quantizerPath, "--override-kv", "tokenizer.ggml.pre=str:smollm", f16Path, q8Path, "Q8_0")); err != nil {
		return err
	}
	return os.Rename(q8Path, path)
}

// findQuantizer returns the path of llama-quantize. The directory of serverPath is
// searched before PATH, so that both executables are from the same build.
func findQuantizer(serverPath string) (string, error) {
	const name = "llama-quantize"
	if target, err := filepath.EvalSymlinks(serverPath); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(target), name)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("the test model needs %s, which is neither in the directory of %s nor on PATH: install all of llama.cpp", name, serverPath)
	}
	return path, nil
}
