package outputparser_test

import (
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A customErrorValue fails to unmarshal with a custom error in the wording of encoding/json/v2.
type customErrorValue string

func (*customErrorValue) UnmarshalJSON([]byte) error {
	return errors.New("json: unable to unmarshal it")
}

// A wrappedErrorValue fails to unmarshal with a custom error that wraps two encoding/json/v2 errors.
type wrappedErrorValue string

func (*wrappedErrorValue) UnmarshalText([]byte) error {
	return fmt.Errorf("unable to parse: %w", errors.Join(jsonv2.Unmarshal([]byte("1"), new(bool)), jsonv2.Unmarshal([]byte("true"), new(int))))
}

func TestError_HasSameTextInEveryProcess(t *testing.T) {
	assert.ErrorContains(t, getDecodeError[[][]byte](`["!"]`), "(json: cannot unmarshal JSON string into Go []uint8: ")
	assert.ErrorContains(t, getDecodeError[[]slog.Level](`["loud"]`), "(json: cannot unmarshal JSON string into Go slog.Level: ")
	assert.ErrorContains(t, getDecodeError[[]customErrorValue](`["a"]`),
		"(json: cannot unmarshal JSON string into Go outputparser_test.customErrorValue: json: unable to unmarshal it)")
	assert.ErrorContains(t, getDecodeError[[]wrappedErrorValue](`["a"]`),
		"(unable to parse: json: cannot unmarshal JSON number into Go bool\njson: cannot unmarshal JSON boolean into Go int)")

	// encoding/json/v2 uses the wording "unable to" in about 1 of 8 processes, so repeat the assertions
	// in up to 200 subprocesses, until the output of a subprocess contains "unable to".
	const subprocessVariable = "CATENA_TEST_ERROR_TEXT_SUBPROCESS"
	output := new(jsonv2.SemanticError).Error()
	if os.Getenv(subprocessVariable) != "" {
		fmt.Println(output)
		return
	}
	for attempt := 0; attempt < 200 && !strings.Contains(output, "unable to"); attempt++ {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), subprocessVariable+"=1", "GORACE=atexit_sleep_ms=0")
		combinedOutput, err := cmd.CombinedOutput()
		output = string(combinedOutput)
		require.NoError(t, err, output)
	}
}
