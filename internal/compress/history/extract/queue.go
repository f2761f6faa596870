package extract

// candidate is where a block starts, and what its ratio last was.
type candidate struct {
	ratio         float32
	source, first int32
}

// queue is a heap with the highest ratio first. Unlike container/heap it
// allocates nothing, which matters in the inner loop of every compaction.
type queue []candidate

// before breaks ties for the newer source, and then for the earlier line.
func (a candidate) before(b candidate) bool {
	switch {
	case a.ratio != b.ratio:
		return a.ratio > b.ratio
	case a.source != b.source:
		return a.source > b.source
	}
	return a.first < b.first
}

func (q queue) sink(i int) {
	for child := 2*i + 1; child < len(q); i, child = child, 2*child+1 {
		if child+1 < len(q) && q[child+1].before(q[child]) {
			child++
		}
		if !q[child].before(q[i]) {
			return
		}
		q[i], q[child] = q[child], q[i]
	}
}

func (q *queue) push(c candidate) {
	*q = append(*q, c)
	heap := *q
	for i := len(heap) - 1; i > 0 && heap[i].before(heap[(i-1)/2]); i = (i - 1) / 2 {
		heap[i], heap[(i-1)/2] = heap[(i-1)/2], heap[i]
	}
}

func (q *queue) pop() candidate {
	heap := *q
	top, last := heap[0], len(heap)-1
	heap[0], *q = heap[last], heap[:last]
	q.sink(0)
	return top
}
