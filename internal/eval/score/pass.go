package score

import pb "github.com/lineval/lineval/proto/lineval/v1"

// Range returns a graded judge's lowest and highest grade, and 0 and 1 for any
// other scorer. An expression, a command or a client may go outside them.
func Range(s *pb.Scorer) (lowest, highest float64) {
	if ends := s.GetJudge().GetRange(); len(ends) == 2 {
		return ends[0], ends[1]
	}
	return 0, 1
}

// Passes reports whether a score is at least its scorer's pass_at.
func Passes(s *pb.Scorer, value float64) bool {
	if s.PassAt != nil {
		return value >= s.GetPassAt()
	}
	_, highest := Range(s)
	return value >= highest
}

// Gates reports whether a scorer has a say in whether a run has passed.
func Gates(s *pb.Scorer) bool { return s.Gate == nil || s.GetGate() }
