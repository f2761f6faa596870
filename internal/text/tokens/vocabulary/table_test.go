package vocabulary

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/pkoukk/tiktoken-go-loader/assets"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the tables")

func TestTablesHoldThePublishedVocabularies(t *testing.T) {
	for _, v := range []struct {
		name, sha256 string // the digests that tiktoken expects
		table        *Table
	}{
		{"o200k_base", "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d", &O200k},
		{"cl100k_base", "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7", &Cl100k},
	} {
		t.Run(v.name, func(t *testing.T) {
			source, err := assets.Assets.ReadFile(v.name + ".tiktoken")
			require.NoError(t, err)
			require.Equal(t, v.sha256, fmt.Sprintf("%x", sha256.Sum256(source)))
			tokens := parse(t, string(source))
			file := build(v.table, tokens)
			if *update {
				require.NoError(t, os.WriteFile(v.name+".table", file, 0o644))
				return
			}
			require.True(t, string(file) == *v.table.file, "the table is stale: run make vocabularies")
			for rank, token := range tokens {
				if len(token) > 1 && v.table.Rank(token) != uint32(rank) {
					t.Fatalf("%q has rank %d, not %d", token, v.table.Rank(token), rank)
				}
			}
			require.EqualValues(t, None, v.table.Rank("not a token"))
		})
	}
}

// parse reads lines of "base64 rank", which come in the order of their ranks.
func parse(t *testing.T, source string) (tokens []string) {
	for line := range strings.Lines(source) {
		encoded, rank, _ := strings.Cut(strings.TrimSpace(line), " ")
		token, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil || rank != strconv.Itoa(len(tokens)) {
			t.Fatalf("unexpected line %q", line)
		}
		tokens = append(tokens, string(token))
	}
	return tokens
}

func build(table *Table, tokens []string) []byte {
	order := binary.LittleEndian
	file := make([]byte, table.offsetsAt()+4*(len(tokens)+1))
	for at := 0; at < table.offsetsAt(); at += 4 {
		order.PutUint32(file[at:], None)
	}
	for rank, token := range tokens {
		order.PutUint32(file[table.offsetsAt()+4*rank:], uint32(len(file)))
		switch {
		case len(token) == 2:
			order.PutUint32(file[4*(int(token[0])<<8|int(token[1])):], uint32(rank))
		case len(token) > 2:
			slot, tag := table.place(token)
			for order.Uint32(file[slotsAt+4*slot:]) != None {
				slot = table.after(slot)
			}
			order.PutUint32(file[slotsAt+4*slot:], tag|uint32(rank))
			file = append(file, token...)
		}
	}
	order.PutUint32(file[table.offsetsAt()+4*len(tokens):], uint32(len(file)))
	return file
}
