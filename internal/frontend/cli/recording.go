package cli

import (
	"github.com/spf13/cobra"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/internal/engine/texts"
	"github.com/lineval/lineval/internal/provider/model/recording"
)

// recordingFlags are --record and --replay.
type recordingFlags struct {
	record, replay string
	player         *recording.Player
}

func (f *recordingFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.record, "record", "", "store every model exchange in this `file`, without keys")
	cmd.Flags().StringVar(&f.replay, "replay", "", "answer every model call from this recording `file`, and open no connection")
	cmd.MarkFlagsMutuallyExclusive("record", "replay")
}

// connect is app.connect, with the recording in place.
func (f *recordingFlags) connect(app *app, cmd *cobra.Command) (*client.Client, error) {
	switch {
	case f.record == "" && f.replay == "":
		return app.connect(cmd)
	case app.server != "":
		return nil, usageError("--record and --replay run the engine here, so they can't go with --server")
	}
	return app.connect(cmd, f.use)
}

func (f *recordingFlags) use(parts *setup.Server) (err error) {
	// An answer from the cache would be missing from the recording, or hide a miss.
	parts.Budgeting = append(parts.Budgeting, texts.WithoutCache())
	if f.replay != "" {
		f.player, err = recording.Replay(f.replay)
		parts.Models = f.player
		return err
	}
	recorder, err := recording.Record(f.record, parts.Models)
	if err == nil {
		parts.Models = recorder
		parts.OnClose(recorder.Close)
	}
	return err
}

// outcome returns a replay's first miss, which a fallback may have hidden, or else err.
func (f *recordingFlags) outcome(err error) error {
	if f.player != nil && f.player.Missed() != nil {
		return f.player.Missed()
	}
	return err
}
