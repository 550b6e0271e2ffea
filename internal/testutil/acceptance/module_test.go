package acceptance

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/testutil/fakeapi"
)

const modulePath = "github.com/catena/catena"

// listLinkedModules returns the third-party modules that packages depend on. Each package path is
// relative to modulePath.
func listLinkedModules(t *testing.T, packages ...string) []string {
	args := []string{"list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}"}
	for _, p := range packages {
		args = append(args, modulePath+"/"+p)
	}
	out, err := exec.CommandContext(t.Context(), "go", args...).Output()
	require.NoError(t, err)
	modules := slices.Compact(slices.Sorted(strings.FieldsSeq(string(out))))
	return slices.DeleteFunc(modules, func(m string) bool { return m == modulePath })
}

func TestModule_LinksAtMost12Dependencies(t *testing.T) {
	modules := listLinkedModules(t, "chain", "prompt", "outputparser", "llms/openai")
	t.Log(len(modules), modules)
	require.LessOrEqual(t, len(modules), 12)
	require.NotContains(t, modules, "google.golang.org/grpc")

	coreModules := listLinkedModules(t, "chain", "prompt", "outputparser", "tool", "llms", "stream", "trace", "store")
	require.NotRegexp(t, "openai|anthropic|google|redis|temporal|opentelemetry|langchain|modelcontext", strings.Join(coreModules, " "))
}

func TestREADMEProgram(t *testing.T) {
	program := os.Getenv("CATENA_README_PROGRAM")
	if program == "" {
		t.Skip(".ci/outside builds the program, and runs this test")
	}
	server := fakeapi.StartOpenAI(t, fakeapi.Response{Text: `{"ingredients": ["1 cod"], "steps": ["Fry."]}`})
	fakeapi.SetEnv(t, "OPENAI_BASE_URL", server.URL, "OPENAI_API_KEY", fakeapi.APIKey)
	out, err := exec.CommandContext(t.Context(), program).CombinedOutput()
	require.NoError(t, err, string(out))
	require.Equal(t, "[1 cod] [Fry.]\n", string(out))
}
