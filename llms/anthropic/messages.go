package anthropic

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/internal/messages"
)

type blockParam = sdk.ContentBlockParamUnion

// setMessages converts history to r.params, omitting blank text, which the API rejects. The
// API merges consecutive messages with the same role. If validatesPrefix is true, a
// message's opaque blocks are sent only if their PrefixDigest equals the digest of r.prefix.
func (r *request) setMessages(history []llms.Message, validatesPrefix bool) error {
	systemTexts, history, err := messages.Normalize(history, newCallIDMapper())
	if err != nil {
		return err
	}
	for _, text := range systemTexts {
		r.params.System = append(r.params.System, sdk.TextBlockParam{Text: text})
		r.prefix.addStrings("system", replaceInvalidUTF8(text))
	}
	for _, message := range history {
		storedPayload, err := messages.DecodePayload[payload](message, providerName)
		if err != nil {
			return err
		}
		if validatesPrefix && storedPayload.Blocks != nil && storedPayload.PrefixDigest != r.prefix.computeDigest() {
			storedPayload.Blocks = nil
		}
		switch blocks, err := r.convertParts(message, storedPayload.Blocks); {
		case err != nil:
			return err
		case blocks == nil:
		case message.Role == llms.RoleAssistant:
			r.params.Messages = append(r.params.Messages, sdk.NewAssistantMessage(blocks...))
		default:
			r.params.Messages = append(r.params.Messages, sdk.NewUserMessage(blocks...))
		}
	}
	if len(r.params.Messages) == 0 {
		return fmt.Errorf("%w: the conversation has no non-empty user message", llms.ErrUnsupported)
	}
	return nil
}

var invalidIDCharPattern = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// newCallIDMapper returns a function that makes tool call IDs non-empty, unique and limited to
// [a-zA-Z0-9_-]. The API requires these properties, which IDs from other providers may lack.
func newCallIDMapper() func(string) string {
	usedIDs := map[string]bool{"": true}
	return func(id string) string {
		for id = invalidIDCharPattern.ReplaceAllString(id, "_"); usedIDs[id]; {
			id += "call_" + strconv.Itoa(len(usedIDs))
		}
		usedIDs[id] = true
		return id
	}
}

// convertParts returns the parts of message with opaqueBlocks at their original
// positions, or nil if message is blank.
func (r *request) convertParts(message llms.Message, opaqueBlocks []opaqueBlock) ([]blockParam, error) {
	var blocks []blockParam
	insertOpaqueBlocks := func(partIndex int) {
		for ; len(opaqueBlocks) > 0 && opaqueBlocks[0].NextPartIndex <= partIndex; opaqueBlocks = opaqueBlocks[1:] {
			blocks = append(blocks, param.Override[blockParam](opaqueBlocks[0].JSON))
			r.prefix.addStrings("kept") // stored prefix digests depend on the literal "kept"
		}
	}
	for i, part := range message.Parts {
		if part.File == nil && part.ToolCall == nil && part.ToolResult == nil && strings.TrimSpace(part.Text) == "" {
			continue
		}
		insertOpaqueBlocks(i)
		block, err := convertPart(part)
		if err != nil {
			return nil, err
		}
		if err := r.prefix.addJSON(string(message.Role), block); err != nil {
			return nil, err
		}
		blocks = append(blocks, block)
	}
	if blocks != nil {
		insertOpaqueBlocks(len(message.Parts))
	}
	return blocks, nil
}

// replaceInvalidUTF8 replaces each invalid UTF-8 byte in text with U+FFFD, as a JSON round trip does.
func replaceInvalidUTF8(text string) string { return string([]rune(text)) }

func convertPart(part llms.Part) (blockParam, error) {
	switch {
	case part.ToolCall != nil:
		return sdk.NewToolUseBlock(part.ToolCall.ID, messages.EncodeArguments(part.ToolCall), part.ToolCall.Name), nil
	case part.ToolResult != nil:
		block := sdk.NewToolResultBlock(part.ToolResult.CallID, replaceInvalidUTF8(part.ToolResult.Content), part.ToolResult.IsError)
		if isBlank := strings.TrimSpace(part.ToolResult.Content) == ""; isBlank && part.ToolResult.IsError {
			block = sdk.NewToolResultBlock(part.ToolResult.CallID, "failed", true) // the API requires content in an error result
		} else if isBlank {
			block.OfToolResult.Content = nil
		}
		// The SDK omits a false is_error, but stored prefix digests include it.
		block.OfToolResult.IsError = sdk.Bool(part.ToolResult.IsError)
		return block, nil
	case part.File != nil:
		return convertFile(part.File)
	}
	return sdk.NewTextBlock(replaceInvalidUTF8(part.Text)), nil
}

func convertFile(file *llms.File) (block blockParam, err error) {
	mediaType, _, _ := strings.Cut(strings.ToLower(file.MIMEType), ";")
	isImage := mediaType == "image/jpeg" || mediaType == "image/png" || mediaType == "image/gif" || mediaType == "image/webp"
	switch {
	case isImage && file.URL != "":
		return sdk.NewImageBlock(sdk.URLImageSourceParam{URL: file.URL}), nil
	case isImage:
		return sdk.NewImageBlockBase64(mediaType, base64.StdEncoding.EncodeToString(file.Data)), nil
	case mediaType == "application/pdf" && file.URL != "":
		block = sdk.NewDocumentBlock(sdk.URLPDFSourceParam{URL: file.URL})
	case mediaType == "application/pdf":
		block = sdk.NewDocumentBlock(sdk.Base64PDFSourceParam{Data: base64.StdEncoding.EncodeToString(file.Data)})
	default:
		return block, fmt.Errorf("%w: the file type is %s, expected JPEG, PNG, GIF, WebP or PDF", llms.ErrUnsupported, file.MIMEType)
	}
	if file.Name != "" {
		block.OfDocument.Title = sdk.String(file.Name)
	}
	return block, nil
}
