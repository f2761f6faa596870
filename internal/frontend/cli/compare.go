package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/frontend/report"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	flipsShown     = 20
	regressionHelp = "exit 1 if a score has dropped by more than chance explains, or can't be compared"
)

func newCompareCommand(app *app) *cobra.Command {
	var gate bool
	var flips int
	cmd := &cobra.Command{
		Use:   "compare BASELINE SUITE",
		Short: "Compare two stored suites, or two variants, sample by sample",
		Long: "Print the paired differences between two stored suites, and the samples that flipped. Name each by its id, or\n" +
			"as NAME=VALUE for the newest finished suite with that label. Add :VARIANT to take one variant.",
		Example: "  lineval compare branch=main sums-1a2b3c4d\n  lineval compare recall:window recall:distance",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			compared, err := compareNamed(app, cmd, args[0], args[1])
			if err != nil {
				return err
			}
			if app.json {
				err = app.printJSON(cmd, compared)
			} else {
				err = report.WriteComparison(cmd.OutOrStdout(), compared, max(flips, 0))
			}
			if err != nil || !gate {
				return err
			}
			return regressions(compared)
		},
	}
	cmd.Flags().BoolVar(&gate, "fail-on-regression", false, regressionHelp)
	cmd.Flags().IntVar(&flips, "flips", flipsShown, "list up to `n` samples that flipped, at most 1,000")
	return cmd
}

func compareNamed(app *app, cmd *cobra.Command, baselineName, name string) (*pb.CompareSuitesResponse, error) {
	c, err := app.connect(cmd)
	if err != nil {
		return nil, err
	}
	baseline, err := findSuite(cmd.Context(), c, baselineName)
	if err != nil {
		return nil, err
	}
	other, err := findSuite(cmd.Context(), c, name)
	if err != nil {
		return nil, err
	}
	return compare(cmd.Context(), cmd.ErrOrStderr(), c, baseline, other)
}

// A suiteRef is a stored suite, or one variant of it.
type suiteRef struct{ id, variant string }

// findSuite reads ID or NAME=VALUE, with an optional :VARIANT. Any of these may itself hold a colon.
func findSuite(ctx context.Context, c *client.Client, name string) (suiteRef, error) {
	for end := len(name); end > 0; end = strings.LastIndex(name[:end], ":") {
		found, err := getOrLabelled(ctx, c, name[:end])
		if err != nil {
			return suiteRef{}, err
		}
		if found == nil {
			continue
		}
		ref := suiteRef{found.GetSuite().GetId(), strings.TrimPrefix(name[end:], ":")}
		var variants []string
		for _, variant := range found.GetSpec().GetVariants() {
			variants = append(variants, variant.GetName())
		}
		if ref.variant != "" && !slices.Contains(variants, ref.variant) {
			return ref, usageError("the suite %q has no variant %q, only %q", ref.id, ref.variant, variants)
		}
		return ref, nil
	}
	return suiteRef{}, usageError("no suite has the id %q, and no finished one has that label; `lineval suites` lists them", name)
}

// getOrLabelled returns nil if there is no such suite.
func getOrLabelled(ctx context.Context, c *client.Client, name string) (*pb.GetSuiteResponse, error) {
	found, err := c.GetSuite(ctx, &pb.GetSuiteRequest{SuiteId: name})
	if status.Code(err) != codes.NotFound {
		return found, err
	}
	label, value, isLabel := strings.Cut(name, "=")
	if !isLabel {
		return nil, nil
	}
	page, err := c.ListSuites(ctx, &pb.ListSuitesRequest{State: pb.SuiteState_SUITE_STATE_FINISHED, Labels: map[string]string{label: value}, PageSize: 1})
	if err != nil || len(page.GetSuites()) == 0 {
		return nil, err
	}
	return c.GetSuite(ctx, &pb.GetSuiteRequest{SuiteId: page.GetSuites()[0].GetId()})
}

func compare(ctx context.Context, notes io.Writer, c *client.Client, baseline, other suiteRef) (*pb.CompareSuitesResponse, error) {
	compared, err := c.CompareSuites(ctx, &pb.CompareSuitesRequest{
		BaselineSuiteId: baseline.id, BaselineVariant: baseline.variant, SuiteId: other.id, Variant: other.variant,
	})
	for _, warning := range compared.GetWarnings() {
		fmt.Fprintln(notes, "warning:", printable(warning))
	}
	return compared, err
}

// regressions also fails where there is nothing to test, so that a gate can't pass by being empty.
func regressions(compared *pb.CompareSuitesResponse) error {
	if !slices.ContainsFunc(compared.GetComparisons(), (*pb.Comparison).GetGated) {
		return errors.New("the suites share no variant and scorer with a gate, so nothing was tested for a regression")
	}
	var found []error
	for _, c := range compared.GetComparisons() {
		name := printable(c.GetVariant() + "." + c.GetScorer())
		if c.GetRegressed() {
			found = append(found, fmt.Errorf("%s has dropped from %.3f to %.3f, which is more than chance (p = %.2g)",
				name, c.GetBaseline().GetMean(), c.GetValue().GetMean(), c.GetPValue()))
		} else if c.GetGated() && c.GetDifference() == nil {
			found = append(found, fmt.Errorf("%s has no sample that both suites scored, so it can't be tested for a regression", name))
		}
	}
	return errors.Join(found...)
}
