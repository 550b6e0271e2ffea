package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// extractArchive extracts the .zip or .tar.gz file at archivePath into dir, and never writes outside dir.
func extractArchive(archivePath, dir string) error {
	if !strings.HasSuffix(archivePath, ".zip") {
		return extractTarGz(archivePath, dir)
	}
	r, err := zip.OpenReader(archivePath)
	if err != nil {
		return err
	}
	defer r.Close()
	return os.CopyFS(dir, r)
}

func extractTarGz(archivePath, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	f, err := os.Open(archivePath)
	if err != nil {
		return err
	}
	defer f.Close()
	gzipReader, err := gzip.NewReader(f)
	if err != nil {
		return err
	}
	r := tar.NewReader(gzipReader)
	for {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch header.Typeflag {
		case tar.TypeDir, tar.TypeXGlobalHeader:
		case tar.TypeReg:
			err = writeFile(root, header.Name, header.FileInfo().Mode(), r)
		case tar.TypeSymlink: // shared libraries have versioned symlinks
			err = errors.Join(root.MkdirAll(filepath.Dir(header.Name), 0o755), root.Symlink(header.Linkname, header.Name))
		case tar.TypeLink:
			err = errors.Join(root.MkdirAll(filepath.Dir(header.Name), 0o755), root.Link(header.Linkname, header.Name))
		default:
			err = fmt.Errorf("%s is neither a file nor a link", header.Name)
		}
		if err != nil {
			return err
		}
	}
}

func writeFile(root *os.Root, name string, mode fs.FileMode, content io.Reader) error {
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode.Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}
