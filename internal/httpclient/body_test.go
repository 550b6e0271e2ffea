package httpclient_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/catena/catena/internal/httpclient"
)

func TestFormatExcerpt_OmitsTruncatedAPIKey(t *testing.T) {
	require.Equal(t, "bad key …", httpclient.FormatExcerpt([]byte("bad\nkey"+strings.Repeat(" ", 3985)+"sk-secret-secret")))
}
