package salience

import (
	_ "embed"
	"encoding/binary"
	"sync"

	"github.com/lineval/lineval/internal/compress/distill/forest"
)

// Model says which lines of a log explain a failure. The first forest judges
// each line, and the second judges it again knowing how its neighbours fared.
type Model struct{ First, Second forest.Forest }

// weights are written by `make train-distill`, from the LogChunks data set
// (Brandt, Panichella, Zaidman and Beller, 2020; CC BY 4.0).
//
//go:embed weights.bin
var weights []byte

var shippedModel = sync.OnceValue(func() *Model {
	first := int(weights[1])
	trees := make(forest.Forest, len(weights[2:])/binary.Size(forest.Tree{}))
	if _, err := binary.Decode(weights[2:], binary.LittleEndian, trees); err != nil {
		panic(err) // The file is part of the program, and a test reads it.
	}
	return &Model{First: trees[:first], Second: trees[first:]}
})

// MarshalBinary returns the model as weights.bin holds it: the number of columns,
// so that a test notices stale weights, the first forest's size, and the trees.
func (m *Model) MarshalBinary() ([]byte, error) {
	data, err := binary.Append([]byte{modelColumns, uint8(len(m.First))}, binary.LittleEndian, m.First)
	if err != nil {
		return nil, err
	}
	return binary.Append(data, binary.LittleEndian, m.Second)
}

// Judge returns each row's share of the explanation. They last until w is used
// again. alarm compares windows: it is higher where there is more to explain.
func (m *Model) Judge(w *Window) (shares []float32, alarm float64) {
	alarm = w.AddOpinion(m.First)
	w.scores = m.Second.Score(&w.Table, w.scores)
	w.shares, _ = softmax(w.scores, w.shares)
	return w.shares, alarm
}
