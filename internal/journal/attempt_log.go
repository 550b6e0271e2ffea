package journal

import (
	"context"
	"strconv"
	"strings"
)

// An AttemptLog stores which of several sequential attempts succeeded. Without the
// log, a resumed run would repeat the failed attempts, and might get another result. A
// nil AttemptLog is valid and does nothing.
type AttemptLog struct {
	group          *AttemptGroup
	scope          scope // the scope that the attempts of the current run share
	slot           *slot
	release        func()
	previousRecord successRecord // the record that an earlier run stored, or the zero value
}

type successRecord struct {
	AttemptIndex  int  `json:"attempt"`
	HasStoredCall bool `json:"calls"`
}

// NewAttemptLog returns the log for the attempts on input, which the caller must
// Close, or nil if ctx has no journal.
func NewAttemptLog(ctx context.Context, input any) (log *AttemptLog, err error) {
	s := scopeFromContext(ctx)
	if s == nil {
		return nil, nil
	}
	log = &AttemptLog{group: NewAttemptGroup(ctx)}
	log.scope = log.group.newScope()
	log.slot, log.release = s.slots.acquire(s.path + "/choice/" + HashValue(input))
	if s.repeatAttempts {
		return log, nil
	}
	if log.previousRecord, _, _, err = Load[successRecord](ctx, s.store, s.buildKeys("choice", log.slot)); err != nil {
		log.Close()
		return nil, err
	}
	return log, nil
}

// WithAttempt returns the context for the attempt with the 0-based index.
func (l *AttemptLog) WithAttempt(ctx context.Context, index int) context.Context {
	if l == nil {
		return ctx
	}
	return l.scope.withAttempt(index).attachTo(ctx)
}

func (s scope) withAttempt(index int) scope {
	if index > 0 {
		s.path += "/attempt " + strconv.Itoa(index)
	}
	return s
}

// FindSuccess returns the index of the attempt that succeeded in an earlier run, and a
// read-only context in which to replay that attempt. The index is 0 if there is no
// attempt to skip.
func (l *AttemptLog) FindSuccess(ctx context.Context) (context.Context, int) {
	if l == nil || (!l.previousRecord.HasStoredCall && !l.scope.readOnly) {
		return ctx, 0
	}
	s := l.group.newScope().withAttempt(l.previousRecord.AttemptIndex)
	s.run = new(*s.run)
	s.readOnly = true
	return s.attachTo(ctx), l.previousRecord.AttemptIndex
}

// RecordSuccess stores index as the 0-based index of the successful attempt.
func (l *AttemptLog) RecordSuccess(ctx context.Context, index int) error {
	if l == nil {
		return nil
	}
	s := l.scope
	l.slot.isStored.Store(true)
	record := successRecord{index, index > 0 && l.group.hasStoredCall(s.withAttempt(index).path+"/")}
	switch keys := s.buildKeys("choice", l.slot); {
	case s.readOnly || s.repeatAttempts || record == l.previousRecord:
		return nil
	case index == 0:
		return Delete(ctx, s.store, keys)
	default:
		return Save(ctx, s.store, keys[0], "", record)
	}
}

// Close releases the slots that have no stored entry.
func (l *AttemptLog) Close() {
	if l == nil {
		return
	}
	if l.group.Close(); !l.slot.isStored.Load() {
		l.release()
	}
}

// hasStoredCall reports whether a slot under pathPrefix, other than that of a nested AttemptLog, is stored.
func (g *AttemptGroup) hasStoredCall(pathPrefix string) bool {
	for s := range g.releaseFuncs {
		if pathSuffix, ok := strings.CutPrefix(s.name, pathPrefix); ok && s.isStored.Load() && !strings.Contains(pathSuffix, "choice/") {
			return true
		}
	}
	return false
}
