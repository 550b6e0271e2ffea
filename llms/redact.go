package llms

import (
	"encoding/base64"
	"errors"
	"net/url"
	"strings"
)

// redactCredentials removes conn's API key and the password in its URL from err.
// Servers echo an invalid credential, or the header that contained it.
func redactCredentials(err error, conn *Connection) error {
	if u, parseErr := url.Parse(conn.BaseURL); parseErr == nil && u.User != nil {
		password, _ := u.User.Password()
		err = redactSecret(err, base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
		err = redactSecret(err, password)
	}
	return redactSecret(err, conn.APIKey)
}

// redactSecret returns err with each occurrence of secret replaced by "[key]". It returns err unchanged if secret is
// under 6 bytes, such as the key "x" for a local server, because secret would match substrings of unrelated text.
func redactSecret(err error, secret string) error {
	if len(secret) < 6 {
		return err
	}
	redactText := func(text string) string { return strings.ReplaceAll(text, secret, "[key]") }
	if apiErr, ok := errors.AsType[*APIError](err); ok && strings.Contains(apiErr.Message+apiErr.Code+err.Error(), secret) {
		redactedErr := *apiErr
		redactedErr.Message, redactedErr.Code = redactText(apiErr.Message), redactText(apiErr.Code)
		return &redactedErr
	}
	if strings.Contains(err.Error(), secret) {
		return &redactedError{redactText(err.Error()), func(target error) bool { return errors.Is(err, target) }}
	}
	return err
}

// A redactedError matches its cause in errors.Is, but has no Unwrap method to expose the cause.
type redactedError struct {
	message       string
	matchesTarget func(error) bool
}

func (e *redactedError) Error() string        { return e.message }
func (e *redactedError) Is(target error) bool { return e.matchesTarget(target) }
