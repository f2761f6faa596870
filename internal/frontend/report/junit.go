package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
}

type junitFile struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitCounts
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes a test suite for each variant and a case for each run. A
// wrong answer is a failure; a run that failed or lacks a score is an error.
func (s *Suite) WriteJUnit(w io.Writer) error {
	file := junitFile{junitCounts: junitCounts{Name: s.GetSuite().GetId()}}
	for _, variant := range s.GetResult().GetVariants() {
		suite := junitSuite{junitCounts: junitCounts{Name: variant.GetName()}, Properties: junitProperties(variant)}
		for _, run := range s.Runs {
			if run.GetVariant() == variant.GetName() {
				c := s.junitCase(run)
				suite.Cases = append(suite.Cases, c)
				suite.count(c)
				file.count(c)
			}
		}
		file.Suites = append(file.Suites, suite)
	}
	encoded, err := xml.MarshalIndent(file, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, encoded)
	return err
}

func junitProperties(variant *pb.VariantResult) []junitProperty {
	properties := []junitProperty{{"tokens", fmt.Sprint(Tokens(variant.GetUsage()))}}
	for _, score := range variant.GetScores() {
		if e := score.GetValue(); e != nil {
			properties = append(properties,
				junitProperty{score.GetScorer() + ".mean", fmt.Sprint(e.GetMean())},
				junitProperty{score.GetScorer() + ".low", fmt.Sprint(e.GetLow())},
				junitProperty{score.GetScorer() + ".high", fmt.Sprint(e.GetHigh())},
				junitProperty{score.GetScorer() + ".count", fmt.Sprint(e.GetCount())})
		}
	}
	return properties
}

func (s *Suite) junitCase(run *pb.SampleResult) junitCase {
	c := junitCase{Name: s.runName(run), Class: run.GetVariant()}
	result := s.verdictOf(run)
	found := &junitProblem{
		Message: s.problem(run),
		Type:    cmp.Or(run.GetErrorReason(), string(result)),
		Text:    fmt.Sprintf("target: %s\nanswer: %s\n%s", run.GetTarget(), run.GetAnswer(), showCommand(run, plainCommand)),
	}
	switch result {
	case wrong:
		c.Failure = found
	case failed, unscored:
		c.Error = found
	}
	return c
}

func (n *junitCounts) count(c junitCase) {
	n.Tests++
	if c.Failure != nil {
		n.Failures++
	}
	if c.Error != nil {
		n.Errors++
	}
}
