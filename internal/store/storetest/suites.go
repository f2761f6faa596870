package storetest

import (
	"errors"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func suiteTests() map[string]func(*fixture) {
	return map[string]func(*fixture){
		"SuiteOutlivesItsProcessAndGarbage": suiteOutlivesItsProcessAndGarbage,
		"FailedSuiteWritesStoreNothing":     failedSuiteWritesStoreNothing,
		"SuiteUpdatesTakeTurns":             suiteUpdatesTakeTurns,
		"ListSuites":                        listSuites,
		"LargeSamplesComeInSmallBatches":    largeSamplesComeInSmallBatches,
		"DeleteSuite":                       deleteSuite,
	}
}

func (f *fixture) createSuite(id string, samples ...*pb.Sample) store.Suite {
	f.Helper()
	head := &record.SuiteHead{Suite: &pb.Suite{Id: id, State: pb.SuiteState_SUITE_STATE_CREATED}}
	suite, err := f.store.CreateSuite(f.ctx, head, &pb.SuiteSpec{Epochs: 1}, samples)
	require.NoError(f, err)
	return suite
}

func (f *fixture) updateSuite(suite store.Suite, change func(*record.SuiteHead, store.SuiteTx) error) store.Suite {
	f.Helper()
	updated, err := f.store.UpdateSuite(f.ctx, suite.Key, change)
	require.NoError(f, err)
	return updated
}

func (f *fixture) samples(suite store.Suite, from, limit int) []*pb.Sample {
	f.Helper()
	samples, err := f.store.Samples(f.ctx, suite.Key, from, limit)
	require.NoError(f, err)
	return samples
}

func (f *fixture) outcomes(suite store.Suite, from, limit int) []store.Outcome {
	f.Helper()
	outcomes, err := f.store.Outcomes(f.ctx, suite.Key, from, limit)
	require.NoError(f, err)
	return outcomes
}

func outcomeAt(position int, answer string) store.Outcome {
	return store.Outcome{Position: position, Record: &record.Outcome{Result: &pb.SampleResult{Answer: answer}}}
}

func suiteOutlivesItsProcessAndGarbage(f *fixture) {
	samples := []*pb.Sample{{Id: "a", Input: "x\x00"}, {Id: "A", Vars: map[string]string{"k": "v"}}, {Id: "a\x00"}}
	f.createSuite("neighbour", samples...)
	suite := f.updateSuite(f.createSuite("s", samples[0]), func(head *record.SuiteHead, tx store.SuiteTx) error {
		head.Concurrency = 3
		return errors.Join(tx.AddSamples(1, samples[1:]), tx.SetSpec(&pb.SuiteSpec{Epochs: 2}),
			tx.PutOutcome(outcomeAt(5, "old")), tx.PutOutcome(outcomeAt(0, "first")), tx.PutOutcome(outcomeAt(5, "new")))
	})
	_, err := f.store.CollectGarbage(f.ctx, time.Now().Add(time.Hour), false)
	require.NoError(f, err)
	require.NoError(f, f.store.Close())

	f = f.another()
	got, spec, err := f.store.SuiteSpec(f.ctx, "s")
	require.NoError(f, err)
	f.requireSame(suite, got)
	require.EqualValues(f, 3, got.Head.GetConcurrency())
	require.EqualValues(f, 2, spec.GetEpochs())
	f.requireSame(samples, f.samples(suite, 0, 9))
	f.requireSame(samples[1:2], f.samples(suite, 1, 1))
	f.requireSame([]store.Outcome{outcomeAt(0, "first")}, f.outcomes(suite, 0, 1))
	f.requireSame([]store.Outcome{outcomeAt(5, "new")}, f.outcomes(suite, 1, 9))
}

func failedSuiteWritesStoreNothing(f *fixture) {
	suite := f.createSuite("s", &pb.Sample{Id: "a"})
	_, err := f.store.CreateSuite(f.ctx, suite.Head, &pb.SuiteSpec{}, nil)
	f.requireFault(err, fault.AlreadyExists, store.ReasonSuiteExists)
	_, err = f.store.CreateSuite(f.ctx, &record.SuiteHead{Suite: &pb.Suite{Id: "t"}}, &pb.SuiteSpec{}, []*pb.Sample{{Id: "a"}, {Id: "a"}})
	f.requireFault(err, fault.Invalid, store.ReasonSampleExists)
	_, err = f.store.GetSuite(f.ctx, "t")
	f.requireFault(err, fault.NotFound, store.ReasonSuiteNotFound)

	_, err = f.store.UpdateSuite(f.ctx, suite.Key, func(head *record.SuiteHead, tx store.SuiteTx) error {
		head.Concurrency = 3
		if err := tx.PutOutcome(outcomeAt(0, "x")); err != nil {
			return err
		}
		return tx.AddSamples(1, []*pb.Sample{{Id: "b"}, {Id: "a"}})
	})
	f.requireFault(err, fault.Invalid, store.ReasonSampleExists)
	got, err := f.store.GetSuite(f.ctx, "s")
	require.NoError(f, err)
	f.requireSame(suite, got)
	require.Len(f, f.samples(suite, 0, 9), 1)
	require.Empty(f, f.outcomes(suite, 0, 9))
}

func suiteUpdatesTakeTurns(f *fixture) {
	const positions = 10
	suite := f.createSuite("s")
	var racers errgroup.Group
	for _, process := range []*fixture{f, f.another()} {
		for position := range positions {
			racers.Go(func() error {
				_, err := process.store.UpdateSuite(f.ctx, suite.Key, func(head *record.SuiteHead, tx store.SuiteTx) error {
					if stored, err := tx.Outcome(position); stored != nil || err != nil {
						return err
					}
					head.Concurrency++
					return tx.PutOutcome(outcomeAt(position, "x"))
				})
				return err
			})
		}
	}
	require.NoError(f, racers.Wait())
	got, err := f.store.GetSuite(f.ctx, "s")
	require.NoError(f, err)
	require.EqualValues(f, positions, got.Head.GetConcurrency(), "each position is counted once")
}

func listSuites(f *fixture) {
	f.createSuite("a")
	running := f.updateSuite(f.createSuite("aé"), func(head *record.SuiteHead, _ store.SuiteTx) error {
		head.Suite.State = pb.SuiteState_SUITE_STATE_RUNNING
		return nil
	})
	f.createSuite("A")
	f.createSuite("b")
	for filter, want := range map[store.SuiteFilter][]string{
		{}:                       {"b", "A", "aé", "a"},
		{Limit: 1}:               {"b"},
		{BeforeKey: running.Key}: {"a"},
		{IDPrefix: "a"}:          {"aé", "a"},
		{IDPrefix: "%"}:          nil,
		{State: pb.SuiteState_SUITE_STATE_RUNNING}: {"aé"},
	} {
		suites, err := f.store.ListSuites(f.ctx, filter)
		require.NoError(f, err)
		var ids []string
		for _, suite := range suites {
			ids = append(ids, suite.Head.GetSuite().GetId())
		}
		require.Equal(f, want, ids, "%+v", filter)
	}
}

func largeSamplesComeInSmallBatches(f *fixture) {
	suite := f.createSuite("s", &pb.Sample{Id: "a", Input: strings.Repeat("x", 9<<20)}, &pb.Sample{Id: "b"})
	require.Len(f, f.samples(suite, 0, 9), 1)
	require.Len(f, f.samples(suite, 1, 9), 1)
}

func deleteSuite(f *fixture) {
	kept := f.createSuite("kept", &pb.Sample{Id: "a"})
	suite := f.updateSuite(f.createSuite("s", &pb.Sample{Id: "a"}), func(_ *record.SuiteHead, tx store.SuiteTx) error {
		return tx.PutOutcome(outcomeAt(0, "x"))
	})
	require.NoError(f, f.store.DeleteSuite(f.ctx, suite.Key))
	require.NoError(f, f.store.DeleteSuite(f.ctx, suite.Key))
	_, _, err := f.store.SuiteSpec(f.ctx, "s")
	f.requireFault(err, fault.NotFound, store.ReasonSuiteNotFound)
	require.Empty(f, f.samples(suite, 0, 9))
	require.Empty(f, f.outcomes(suite, 0, 9))
	require.Len(f, f.samples(kept, 0, 9), 1)

	require.NotEqual(f, suite.Key, f.createSuite("s").Key)
	_, err = f.store.UpdateSuite(f.ctx, suite.Key, func(*record.SuiteHead, store.SuiteTx) error { return nil })
	f.requireFault(err, fault.NotFound, store.ReasonSuiteNotFound)
}
