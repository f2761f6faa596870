// Command cilogs measures offline distillation on labelled logs of failed
// builds, and trains the model that ranks their lines.
package main

import (
	"flag"
	"fmt"
	"os"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const lineUnit = pb.TextUnit_TEXT_UNIT_LINE

func main() {
	data := flag.String("data", "../shared/data/cilogs.tar.xz", "the archive of labelled logs, or a folder that it was unpacked into")
	folds := flag.Int("folds", 5, "cross-validate by project in this many folds; 0 measures only the shipped model")
	styled := flag.Bool("styles", false, "also measure the logs rewritten as other systems print them")
	misses := flag.Bool("misses", false, "also list the logs that lose over half of their labelled lines")
	speed := flag.Bool("speed", false, "measure speed, and not quality")
	weights := flag.String("train", "", "train on all the logs and write the weights to this file, and measure nothing")
	flag.Parse()
	if *folds < 0 || *folds == 1 || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "cilogs: takes only flags, and -folds must be 0, or 2 or more")
		os.Exit(2)
	}
	logs, err := load(*data)
	switch {
	case err != nil:
	case *weights != "":
		err = writeWeights(*weights, logs)
	case *speed:
		err = printSpeed(logs)
	default:
		err = printQuality(logs, *folds, *styled, *misses)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "cilogs:", err)
		os.Exit(1)
	}
}

func writeWeights(name string, logs []buildLog) error {
	data, err := train(lessons(logs)).MarshalBinary()
	if err != nil {
		return err
	}
	return os.WriteFile(name, data, 0o644)
}
