package chain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/store"
)

const conversationFormatVersion = 1

// A conversationEntry is one turn, or the head entry, which holds TurnCount. A turn is
// committed only when the head's TurnCount includes it. Each turn is a separate store
// entry, so an append takes constant time. docs/storage.md describes the format.
type conversationEntry struct {
	Version   int            `json:"version"`
	TurnCount int            `json:"turns,omitzero"`
	Messages  []llms.Message `json:"messages,omitzero"`
}

// These keys end in id, so that the keys of two conversations cannot collide.
func buildHeadKey(id string) string             { return "conversation/head/" + id }
func buildTurnKey(id string, number int) string { return fmt.Sprintf("conversation/%d/%s", number, id) }

func loadConversationEntry(ctx context.Context, s store.Store, key string) (e conversationEntry, err error) {
	data, err := s.Get(ctx, key)
	if err == nil {
		err = json.Unmarshal(data, &e)
	}
	if err == nil && e.Version != conversationFormatVersion {
		err = fmt.Errorf("the entry has format version %d, expected %d", e.Version, conversationFormatVersion)
	}
	if err != nil {
		return conversationEntry{}, fmt.Errorf("reading %q: %w", key, err)
	}
	return e, nil
}

func saveConversationEntry(ctx context.Context, s store.Store, key string, e conversationEntry) error {
	e.Version = conversationFormatVersion
	data, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return s.Put(ctx, key, data)
}

func countTurns(ctx context.Context, s store.Store, id string) (int, error) {
	head, err := loadConversationEntry(ctx, s, buildHeadKey(id))
	if errors.Is(err, store.ErrNotFound) {
		return 0, nil
	}
	return head.TurnCount, err
}

// loadTurns returns the messages of the latest turns of conversation id in s, oldest first.
// Turns are read newest first until accept returns false.
func loadTurns(ctx context.Context, s store.Store, id string, accept func([]llms.Message) bool) ([]llms.Message, error) {
	turnCount, err := countTurns(ctx, s, id)
	if err != nil {
		return nil, err
	}
	var turns [][]llms.Message
	for turnNumber := turnCount; turnNumber > 0; turnNumber-- {
		turn, err := loadConversationEntry(ctx, s, buildTurnKey(id, turnNumber))
		if errors.Is(err, store.ErrNotFound) {
			return nil, fmt.Errorf("an earlier turn was evicted or has expired; call chain.Forget to reset the conversation: %w", err)
		} else if err != nil {
			return nil, err
		}
		if !accept(turn.Messages) {
			break
		}
		turns = append(turns, turn.Messages)
	}
	slices.Reverse(turns)
	return slices.Concat(turns...), nil
}

func appendTurn(ctx context.Context, s store.Store, id string, turn []llms.Message) error {
	defer lockConversation(id)()
	turnCount, err := countTurns(ctx, s, id)
	if err != nil {
		return err
	}
	if err := saveConversationEntry(ctx, s, buildTurnKey(id, turnCount+1), conversationEntry{Messages: turn}); err != nil {
		return err
	}
	return saveConversationEntry(ctx, s, buildHeadKey(id), conversationEntry{TurnCount: turnCount + 1})
}

// Forget deletes the conversation with the given id from s. The entry with the turn
// count is deleted last, so Forget can be retried after an error.
func Forget(ctx context.Context, s store.Store, id string) error {
	defer lockConversation(id)()
	turnCount, err := countTurns(ctx, s, id)
	if err != nil {
		return err
	}
	for turnNumber := turnCount + 1; turnNumber > 0; turnNumber-- { // a failed appendTurn may have left a turn with the number turnCount+1
		if err := s.Delete(ctx, buildTurnKey(id, turnNumber)); err != nil {
			return err
		}
	}
	return s.Delete(ctx, buildHeadKey(id))
}

// conversationLocks are process-wide, because any number of chains may write to one
// conversation.
var (
	conversationLocks [256]sync.Mutex
	lockSeed          = maphash.MakeSeed()
)

func lockConversation(id string) (unlock func()) {
	mu := &conversationLocks[maphash.String(lockSeed, id)%uint64(len(conversationLocks))]
	mu.Lock()
	return mu.Unlock
}
