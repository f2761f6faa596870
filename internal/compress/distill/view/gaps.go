package view

import (
	"strconv"
	"strings"

	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func (j *Job) gapMarker(first, last int) string {
	if first == last {
		return "[… " + j.Text.Noun() + " " + strconv.Itoa(first) + "]"
	}
	return "[… " + j.Text.Noun() + "s " + strconv.Itoa(first) + "-" + strconv.Itoa(last) + "]"
}

func (j *Job) partMarker(n int) string {
	return "[… part of " + j.Text.Noun() + " " + strconv.Itoa(n) + "]"
}

// countingMarker is a gap's marker, with what the reader could not otherwise know to be
// missing: commits, files and directories that appear nowhere, and changed lines.
func (s *selection) countingMarker(first, last int, shownGroups map[int32]bool) string {
	j := s.job
	marker := j.gapMarker(first, last)
	if len(s.picks) == 0 || !j.HasStructure() || j.Text.Kind() != pb.TextUnit_TEXT_UNIT_LINE {
		return marker
	}
	st := j.structure()
	var commits, files, directories, added, removed int
	from, to := st.piecesOf(first, last)
	for i := from; i < to; i++ {
		switch piece := st.Pieces[i]; {
		case piece.Format == split.Commits && piece.Role == split.Heading:
			commits++
		case piece.Format == split.Diff && piece.Role == split.Heading:
			files++
		case piece.Format == split.Diff && piece.Role == split.Content:
			if text := strings.TrimLeft(split.SkipCodes(st.Text(i)), " "); strings.HasPrefix(text, "+") {
				added++
			} else if strings.HasPrefix(text, "-") {
				removed++
			}
		case piece.Format != split.Search && piece.Format != split.Listing || st.groups()[i] != int32(i) || shownGroups[int32(i)]:
		case piece.Format == split.Search:
			files++
		case st.Format == split.Listing:
			directories++
		}
	}
	var counts []string
	for _, c := range []struct {
		count int
		noun  string
	}{{commits, "more commit"}, {files, "more file"}, {directories, "more folder"}} {
		if c.count > 0 {
			counts = append(counts, counted(c.count, c.noun))
		}
	}
	if added+removed > 0 {
		counts = append(counts, "+"+strconv.Itoa(added)+" -"+strconv.Itoa(removed))
	}
	if counts == nil {
		return marker
	}
	return strings.TrimSuffix(marker, "]") + ": " + strings.Join(counts, ", ") + "]"
}

func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return strconv.Itoa(count) + " " + noun
}

// shownGroups returns the files of a search, and the directories of a listing, that the view shows something of.
func (s *selection) shownGroups() map[int32]bool {
	if !s.job.HasStructure() {
		return nil
	}
	st, shown := s.job.structure(), map[int32]bool{}
	for _, p := range s.picks {
		if from, to := st.piecesOf(p.number, p.number); from < to && (st.Pieces[from].Format == split.Search || st.Pieces[from].Format == split.Listing) {
			shown[st.groups()[from]] = true
		}
	}
	return shown
}

// cheaperShown reports whether the units of a gap cost no more than their marker, and may stand in its place.
func (s *selection) cheaperShown(first, last int, marker string) bool {
	const mostTokenBytes = 8
	j := s.job
	if j.req.GetFlat() || j.req.GetFollow() || len(s.picks) == 0 {
		return false
	}
	start, _ := j.Text.Bounds(first)
	_, end := j.Text.Bounds(last)
	if end-start > mostTokenBytes*len(marker) {
		return false
	}
	hidden := split.Valid(j.plain(j.Text.Source()[start:end]))
	if len(hidden) > len(marker) && (j.MaxLines > 0 || j.Counter.Count(hidden) > j.Counter.Count(marker)) {
		return false
	}
	for n := first; n <= last; n++ {
		if _, ok := j.missingParents(n, func(n int) bool { return s.has(n) || n >= first && n <= last }, 0); !ok {
			return false
		}
	}
	return true
}
