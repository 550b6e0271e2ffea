package anthropic

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/catena/catena/llms"
)

// traits holds the model properties that are inferred from the model name.
type traits struct {
	defaultMaxTokens          int
	supportsSchemas           bool // the model accepts output_config.format and strict tools
	usesAdaptiveThinking      bool // thinking is configured by output_config.effort, not budget_tokens
	usesBetweenTools          bool // thinking type "between_tools" replaces "disabled"
	rejectsRequiredToolChoice bool
	validatesPrefix           bool // a thinking block is valid only after its original request prefix
}

// versionPattern captures 4 and 5 in claude-haiku-4-5-20251001, and 3 and 7 in claude-3-7-sonnet.
var versionPattern = regexp.MustCompile(`claude-(?:[a-z]+-)?(\d\d?)(?:[-.](\d))?\b`)

// inferTraits returns the traits of model. If model contains no version number, the latest version is assumed.
func inferTraits(model string) traits {
	version := 99
	if match := versionPattern.FindStringSubmatch(model); match != nil {
		majorVersion, _ := strconv.Atoi(match[1])
		minorVersion, _ := strconv.Atoi(match[2])
		version = 10*majorVersion + minorVersion
	}
	t := traits{
		defaultMaxTokens: 32_000, supportsSchemas: version >= 45, usesAdaptiveThinking: version >= 46,
		rejectsRequiredToolChoice: version >= 51, validatesPrefix: version >= 51,
		usesBetweenTools: version >= 55 && strings.Contains(model, "sonnet"),
	}
	if version < 37 {
		t.defaultMaxTokens = 4096
	}
	return t
}

var budgetByEffort = map[llms.Effort]int{llms.EffortLow: 1024, llms.EffortMedium: 8192, llms.EffortHigh: 24576}

// buildThinkingConfig returns the thinking configuration for effort or options[budgetOption].
func (t traits) buildThinkingConfig(effort llms.Effort, options map[string]any) (config sdk.ThinkingConfigParamUnion, err error) {
	budget, hasBudget := options[budgetOption].(int)
	switch {
	case hasBudget && effort != "":
		err = errors.New("WithReasoningEffort and WithThinkingBudget are both set, expected at most one")
	case hasBudget && budget < 1024:
		err = fmt.Errorf("the thinking budget is %d, expected at least 1024", budget)
	case hasBudget:
		config = sdk.ThinkingConfigParamOfEnabled(int64(budget))
	case effort == "":
	case effort == llms.EffortNone && t.usesBetweenTools:
		config.OfBetweenTools = new(sdk.NewThinkingConfigBetweenToolsParam())
	case effort == llms.EffortNone:
		config.OfDisabled = new(sdk.NewThinkingConfigDisabledParam())
	case t.usesAdaptiveThinking && effort != llms.EffortMinimal:
		config.OfAdaptive = new(sdk.ThinkingConfigAdaptiveParam)
	case budgetByEffort[effort] > 0:
		config = sdk.ThinkingConfigParamOfEnabled(int64(budgetByEffort[effort]))
	default:
		err = fmt.Errorf("%w: the reasoning effort is %q, expected low, medium or high", llms.ErrUnsupported, effort)
	}
	return config, err
}
