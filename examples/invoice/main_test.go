package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
)

const validInvoice = `{"seller": "Harbour Café Supplies Ltd", "number": "HC-2041", "issued": "2027-01-04", "due": "2027-02-03",
	"lines": [{"description": "Coffee beans", "amount": 180}, {"description": "Paper cups", "amount": 42.5}, {"description": "Delivery", "amount": 12}],
	"tax": 46.9, "total": 281.4, "currency": "GBP"}`

func replaceInInvoice(replacements ...string) string {
	return strings.NewReplacer(replacements...).Replace(validInvoice)
}

func TestRun_RetriesAfterValidationError(t *testing.T) {
	model := llmtest.Reply(replaceInInvoice("GBP", "£"), validInvoice)
	var out strings.Builder
	require.NoError(t, run(t.Context(), model, &out, "invoice.txt"))
	assert.JSONEq(t, validInvoice, out.String())

	requests := model.Requests()
	require.Len(t, requests, 2)
	assert.Contains(t, requests[0].String(), "Invoice HC-2041")
	assert.Contains(t, requests[1].String(), "is no ISO 4217 code")
}

func TestRun_DoesNotRetryAfterAuditError(t *testing.T) {
	model := llmtest.Reply(replaceInInvoice("281.4", "281.41", "2027-02-03", "2027-01-03"), validInvoice)
	var out strings.Builder
	err := run(t.Context(), model, &out, "invoice.txt")
	assert.ErrorContains(t, err, "audit: the extracted lines [180.00 42.50 12.00] and tax 46.90 sum to 281.40, but the extracted total is 281.41")
	assert.ErrorContains(t, err, "the due date 2027-01-03 is before the issue date 2027-01-04")
	assert.Len(t, model.Requests(), 1)
	assert.Empty(t, out.String())
}

func TestRun_ValidatesOptionalDueDate(t *testing.T) {
	var out strings.Builder
	assert.NoError(t, run(t.Context(), llmtest.Reply(replaceInInvoice(`"due": "2027-02-03",`, "")), &out, "invoice.txt"))
	assert.ErrorIs(t, run(t.Context(), llmtest.Reply(replaceInInvoice("2027-02-03", "2027-02-30")), &out, "invoice.txt"), outputparser.ErrInvalid)
}
