// Convert writes a Hugging Face model directory as an F16 GGUF file.
//
//	convert MODEL_DIR OUT.gguf
//
// The command is a separate module so that the library does not depend on Ollama.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/ollama/ollama/convert"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: convert MODEL_DIR OUT.gguf")
		os.Exit(2)
	}
	if err := convertModel(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "convert:", err)
		os.Exit(1)
	}
}

func convertModel(modelDir, outputPath string) error {
	out, err := os.Create(outputPath)
	if err != nil {
		return err
	}
	return errors.Join(convert.ConvertModel(os.DirFS(modelDir), out), out.Close())
}
