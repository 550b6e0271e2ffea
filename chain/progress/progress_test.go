package progress

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/trace"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestBar_LogsPeriodicallyWithoutTerminal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		bar := New(&out, 10_000)
		for tick := 1; tick <= 150; tick++ { // simulates a resumed run: 8,000 stored items, then 2 items per second
			time.Sleep(time.Second)
			bar.Update(chain.Progress{Done: 8000 + 2*tick, Failed: tick / 100, Usage: trace.Usage{Input: 9000 * tick, Output: 1000 * tick}})
		}
		fmt.Fprintln(bar, "a message")
		bar.Close()
		bar.Close()
		assert.Equal(t, `8120/10000 done, 0 failed, 600k tokens, 2.0/s, 15m40s left
8240/10000 done, 1 failed, 1.2M tokens, 2.0/s, 14m40s left
a message
8300/10000 done, 1 failed, 1.5M tokens, 55.3/s, in 2m30s
`, out.String())
	})
}

func TestStatus_FormatsCountsRateAndRemainingTime(t *testing.T) {
	for _, test := range []struct {
		totalCount, doneCount int
		elapsed               time.Duration
		expected              string
	}{
		{10, 0, 0, "0/10 done, 0 failed, 0 tokens"},
		{10, 0, time.Hour, "0/10 done, 0 failed, 0 tokens"},
		{0, 5, time.Second, "5 done, 0 failed, 0 tokens, 5.0/s"},
		{3, 5, time.Second, "5/3 done, 0 failed, 0 tokens, 5.0/s"},
		{10, 1, 2 * time.Minute, "1/10 done, 0 failed, 0 tokens, 0.5/min, 18m0s left"},
		{1e9, 1, time.Minute, "1/1000000000 done, 0 failed, 0 tokens, 1.0/min, 100000h0m0s left"},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newStatus(test.totalCount)
			time.Sleep(test.elapsed)
			s.update(chain.Progress{Done: test.doneCount})
			assert.Equal(t, test.expected, s.formatLine())
		})
	}
}
