package llms

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/catena/catena/internal/journal"
)

// buildJournalCall identifies req for the cache and, if c.isJournaled is true, for the journal.
func (c *call) buildJournalCall(req *Request) (journal.Call, error) {
	identity, err := c.hashRequest(req)
	if err != nil || !c.isJournaled {
		return journal.Call{Identity: identity}, err
	}
	return journal.Call{Identity: identity, DiffText: c.formatForDiff(req), Endpoint: c.hashEndpoint()}, nil
}

// hashRequest hashes the model's name, req and the provider options.
func (c *call) hashRequest(req *Request) (hash string, err error) {
	hash = journal.HashJSON(func(marshal func(any) ([]byte, error)) []string {
		requestJSON, marshalErr := marshal(req)
		if marshalErr != nil {
			err = fmt.Errorf("the request is not valid JSON: %w", marshalErr)
		}
		texts := []string{c.model.String(), string(requestJSON)}
		for _, name := range slices.Sorted(maps.Keys(c.config.providerOptions)) {
			value, _ := marshal(c.config.providerOptions[name]) // an option that is not serializable, such as a function, is not sent
			texts = append(texts, name, string(value))
		}
		return texts
	})
	return hash, err
}

// hashEndpoint hashes the base URL without its user name and password.
func (c *call) hashEndpoint() string {
	u, err := url.Parse(c.conn.BaseURL)
	if err != nil {
		return ""
	}
	u.User = nil
	return journal.Hash(u.String())
}

// formatForDiff formats the model's name and req as lines for a replay's diff.
func (c *call) formatForDiff(req *Request) string {
	reqWithoutMessages := *req
	reqWithoutMessages.Messages = nil
	settingsJSON, _ := json.MarshalIndent(reqWithoutMessages, "", " ") // hashRequest has already marshaled req
	return fmt.Sprintf("%v\n%v\n%s\n", c.model, req, settingsJSON)
}

// addRollback makes c.pendingEntry.Rollback also call rollback, which may be nil.
func (c *call) addRollback(rollback func() error) {
	if previousRollback := c.pendingEntry.Rollback; previousRollback == nil {
		c.pendingEntry.Rollback = rollback
	} else if rollback != nil {
		c.pendingEntry.Rollback = func() error { return errors.Join(previousRollback(), rollback()) }
	}
}
