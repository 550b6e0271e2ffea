package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/catena/catena/store/internal/entry"
)

const (
	tempDirName    = ".catena-drafts" // the subdirectory for the temporary files of writes in progress
	maxTempFileAge = time.Hour        // an older temporary file is assumed to be left by a crashed process
)

// Dir returns a store that writes each entry to a JSON file under path. The first Put
// creates path. Files have mode 0600, and directories have mode 0700.
//
// Any number of processes may share the directory. An entry is synced to disk before
// Put returns, and a crash during Put leaves either the old entry or the new entry.
func Dir(path string) Store {
	root, err := filepath.Abs(path)
	if path == "" {
		err = errors.New("store.Dir: empty path")
	}
	return &dirStore{root: root, err: err}
}

type dirStore struct {
	root        string
	err         error // the error from resolving root, which every method returns
	cleanupOnce sync.Once
}

// resolvePath returns the file path for key. Files are sharded into 256
// subdirectories, so that millions of entries do not share one directory.
func (d *dirStore) resolvePath(ctx context.Context, key string) (string, error) {
	if d.err != nil {
		return "", d.err
	}
	keyHash := entry.HashKey(key)
	return filepath.Join(d.root, keyHash[:2], keyHash[2:]+".json"), ctx.Err()
}

func (d *dirStore) Get(ctx context.Context, key string) ([]byte, error) {
	filePath, err := d.resolvePath(ctx, key)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filePath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotFound
	}
	if err != nil {
		return nil, err
	}
	value, err := entry.Decode(key, data, ErrDamaged)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filePath, err)
	}
	return value, nil
}

func (d *dirStore) Put(ctx context.Context, key string, value []byte) error {
	filePath, err := d.resolvePath(ctx, key)
	if err != nil {
		return err
	}
	data, err := entry.Encode(key, value, "  ")
	if err != nil {
		return err
	}
	tempDir := filepath.Join(d.root, tempDirName)
	for _, directory := range []string{tempDir, filepath.Dir(filePath)} {
		if err := os.MkdirAll(directory, 0o700); err != nil {
			return err
		}
	}
	d.cleanupOnce.Do(func() { removeStaleFiles(tempDir) })

	tempFile, err := os.CreateTemp(tempDir, "")
	if err != nil {
		return err
	}
	_, err = tempFile.Write(data)
	if err = errors.Join(err, tempFile.Sync(), tempFile.Close()); err == nil {
		err = os.Rename(tempFile.Name(), filePath)
	}
	if err != nil {
		return errors.Join(err, os.Remove(tempFile.Name()))
	}
	return syncDirectory(filepath.Dir(filePath))
}

func (d *dirStore) Delete(ctx context.Context, key string) error {
	filePath, err := d.resolvePath(ctx, key)
	if err != nil {
		return err
	}
	switch err := os.Remove(filePath); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	}
	return syncDirectory(filepath.Dir(filePath))
}

// syncDirectory flushes the directory at path to disk, so that renames and removals persist in program order.
func syncDirectory(path string) error {
	if runtime.GOOS == "windows" { // Windows cannot sync a directory
		return nil
	}
	directory, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(directory.Sync(), directory.Close())
}

// removeStaleFiles removes the files in tempDir that are older than maxTempFileAge.
// It ignores errors, because a stale temporary file affects no entry.
func removeStaleFiles(tempDir string) {
	files, _ := os.ReadDir(tempDir)
	for _, f := range files {
		if info, err := f.Info(); err == nil && time.Since(info.ModTime()) > maxTempFileAge {
			_ = os.Remove(filepath.Join(tempDir, f.Name()))
		}
	}
}
