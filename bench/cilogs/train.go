package main

import (
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/compress/distill/forest"
	"github.com/lineval/lineval/internal/compress/distill/salience"
	"github.com/lineval/lineval/internal/text/split"
)

// lesson is a log made ready for training.
type lesson struct {
	forest.Example
	window  *salience.Window
	project string
}

// lessons prepares each log twice: as it is, and in one of the other styles.
func lessons(logs []buildLog) []lesson {
	alike := map[string]int{}
	for _, log := range logs {
		alike[failureKey(log)]++
	}
	var all []lesson
	for i, log := range logs {
		// Ten builds that failed in the same way teach no more than one.
		weight := 1 / float64(alike[failureKey(log)])
		all = appendLesson(all, log, weight)
		all = appendLesson(all, styles()[i%len(styles())].apply(log), weight/2)
	}
	return all
}

// failureKey is the same for logs of a project whose labels start with the same words.
func failureKey(log buildLog) string {
	first := split.Plain(split.Split(log.text, lineUnit).Unit(log.Lines[0]))
	return log.Project + strings.Map(func(r rune) rune {
		if r < 'A' {
			return -1
		}
		return r
	}, first)
}

func appendLesson(all []lesson, log buildLog, weight float64) []lesson {
	text, window := split.Split(log.text, lineUnit), new(salience.Window)
	window.Read(text, 1, text.Len(), 1, text.Len())
	l := lesson{Example: forest.Example{Table: &window.Table, Weight: weight}, window: window, project: log.Project}
	for row := range window.Table.Rows {
		if _, labelled := slices.BinarySearch(log.Lines, window.Number(row)); labelled {
			l.Wanted = append(l.Wanted, row)
		}
	}
	if len(l.Wanted) == 0 {
		return all
	}
	// No view holds much of a very long passage, so it has less to gain.
	const longPassage = 60
	l.Weight *= min(1, longPassage/float64(len(l.Wanted)))
	return append(all, l)
}

func train(lessons []lesson) *salience.Model {
	options := forest.Options{Trees: 80, Rate: 0.3, Damping: 15, ColumnShare: 0.12, RowsPerExample: 16, Seed: 1}
	examples := func(keep func(lesson) bool) (kept []forest.Example) {
		for _, l := range lessons {
			if keep(l) {
				kept = append(kept, l.Example)
			}
		}
		return kept
	}
	everything := examples(func(lesson) bool { return true })
	for _, l := range lessons {
		l.window.DropOpinion()
	}
	model := &salience.Model{First: forest.Train(everything, options)}
	// The second forest must learn how far to trust the first on projects that it never saw.
	const innerFolds = 2
	fold := foldsOf(lessons, func(l lesson) string { return l.project }, innerFolds)
	var strangers []forest.Forest
	for f := range innerFolds {
		strangers = append(strangers, forest.Train(examples(func(l lesson) bool { return fold[l.project] != f }), options))
	}
	for _, l := range lessons {
		l.window.AddOpinion(strangers[fold[l.project]])
	}
	options.Trees, options.Rate = 160, 0.11
	model.Second = forest.Train(everything, options)
	return model
}

// foldsOf deals projects into folds, in the order that they first appear.
func foldsOf[T any](items []T, project func(T) string, folds int) map[string]int {
	fold := map[string]int{}
	for _, item := range items {
		if _, dealt := fold[project(item)]; !dealt {
			fold[project(item)] = len(fold) % folds
		}
	}
	return fold
}

// crossValidate returns, for each project, a model that was trained without it.
func crossValidate(logs []buildLog, folds int) map[string]*salience.Model {
	all := lessons(logs)
	fold := foldsOf(logs, func(log buildLog) string { return log.Project }, folds)
	models := map[string]*salience.Model{}
	for f := range folds {
		model := train(slices.DeleteFunc(slices.Clone(all), func(l lesson) bool { return fold[l.project] == f }))
		for project := range fold {
			if fold[project] == f {
				models[project] = model
			}
		}
	}
	return models
}
