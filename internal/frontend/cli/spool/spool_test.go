package spool

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSpoolKeepsEverythingWhateverTheDiskDoes(t *testing.T) {
	for _, disk := range []string{"works", "is missing", "fails later"} {
		t.Run(disk, func(t *testing.T) {
			folder := t.TempDir()
			temporary := folder
			if disk == "is missing" {
				temporary = filepath.Join(folder, "missing")
			}
			t.Setenv("TMPDIR", temporary)
			t.Setenv("TMP", temporary)

			var s Spool
			var want bytes.Buffer
			for i := range 10 {
				_, err := io.MultiWriter(&s, &want).Write(bytes.Repeat([]byte{byte(i)}, memoryLimit/4+1))
				require.NoError(t, err)
				if disk == "fails later" && i == 4 {
					makeReadOnly(t, &s, want.Bytes()[:s.inFile])
				}
			}
			require.Equal(t, disk == "works", len(s.pending) <= memoryLimit)
			require.EqualValues(t, want.Len(), s.Size())
			got, err := io.ReadAll(s.Reader())
			require.NoError(t, err)
			require.True(t, bytes.Equal(want.Bytes(), got))

			s.Close()
			left, err := os.ReadDir(folder)
			require.NoError(t, err)
			require.Empty(t, left)
		})
	}
}

func makeReadOnly(t *testing.T, s *Spool, content []byte) {
	require.NoError(t, s.file.Close())
	require.NoError(t, os.WriteFile(s.file.Name(), content, 0o600))
	var err error
	s.file, err = os.Open(s.file.Name())
	require.NoError(t, err)
}
