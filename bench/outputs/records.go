package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// trial is records among which one is to be found: a view must show its name and one of its values.
type trial struct {
	records               []record
	question, name, value string
}

func printRecords(sets []recordSet, misses bool) error {
	const rounds = 10
	fmt.Println("\nThe share of records found with their name: indented, on one line, as an array, as JSON Lines, as CSV and keyed by name.")
	fmt.Println("\n| Records | Count | A rare word planted | An outlier planted | Asked for by name | Asked for by value |\n|---|--:|---|---|---|---|")
	var all tally
	for _, set := range sets {
		cells := []string{set.name, fmt.Sprint(len(set.records))}
		random := rand.New(rand.NewPCG(1, uint64(len(set.name))))
		for _, pose := range []func(recordSet, *rand.Rand) (trial, bool){plantWord, plantOutlier, askByName, askByValue} {
			var found tally
			for range rounds {
				for _, form := range forms {
					t, ok := pose(set, random)
					if !ok {
						continue
					}
					shown, err := excerpts(form.write(t.records, set.key), t.question)
					if err != nil {
						return err
					}
					score := func(method int) float64 { return t.score(shown[method].text) }
					found.add(score)
					if all.add(score); misses && score(0) == 0 {
						fmt.Printf("missed %q with %q, %s, asked %q\n", t.name, t.value, form.name, t.question)
					}
				}
			}
			cells = append(cells, found.mean())
		}
		fmt.Println("|", strings.Join(cells, " | "), "|")
	}
	fmt.Printf("\nAll %d trials: %s\n", all.cases, all.format("%.3f", all.cases))
	return nil
}

func (t trial) score(view string) float64 {
	hasName := strings.Contains(view, `"`+t.name+`"`) || slices.Contains(strings.FieldsFunc(view, func(r rune) bool { return r == ',' || r == '\n' }), t.name)
	if hasName && strings.Contains(view, t.value) {
		return 1
	}
	return 0
}

// fields returns the fields of a record, other than its name, that pass a test.
func (s recordSet) fields(r record, test func(field string, value any) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r)), func(field string) bool { return field == s.key || !test(field, r[field]) })
}

// column returns how many records have a field, and how many have each value.
func (s recordSet) column(field string) (total int, counts map[string]int) {
	counts = map[string]int{}
	for _, r := range s.records {
		if r[field] != nil {
			total++
			counts[fmt.Sprint(r[field])]++
		}
	}
	return total, counts
}

// plant changes one field, of those that pass a test, in one record.
func (s recordSet) plant(random *rand.Rand, value any, test func(field string, value any) bool) (trial, bool) {
	at := random.IntN(len(s.records))
	fields := s.fields(s.records[at], test)
	if len(fields) == 0 {
		return trial{}, false
	}
	records := slices.Clone(s.records)
	records[at] = maps.Clone(records[at])
	records[at][fields[random.IntN(len(fields))]] = value
	return trial{records: records, name: fmt.Sprint(records[at][s.key]), value: fmt.Sprint(value)}, true
}

// plantWord puts a word that sounds harmless in a field that most records have, with few different values.
func plantWord(s recordSet, random *rand.Rand) (trial, bool) {
	return s.plant(random, "marmalade", func(field string, value any) bool {
		_, isText := value.(string)
		total, counts := s.column(field)
		return isText && 2*total > len(s.records) && 10*len(counts) <= total
	})
}

func plantOutlier(s recordSet, random *rand.Rand) (trial, bool) {
	return s.plant(random, json.Number("-9999999"), func(_ string, value any) bool {
		_, isNumber := value.(json.Number)
		return isNumber
	})
}

// ask picks a record, and a field whose value no other record has.
func (s recordSet) ask(random *rand.Rand, question func(field string, t trial) string) (trial, bool) {
	r, all := s.records[random.IntN(len(s.records))], encode(s.records, "")
	fields := s.fields(r, func(_ string, value any) bool {
		text := fmt.Sprint(value)
		return len(text) > 3 && !strings.ContainsAny(text, `"[`) && strings.Count(all, text) == 1
	})
	if len(fields) == 0 {
		return trial{}, false
	}
	field := fields[random.IntN(len(fields))]
	t := trial{records: s.records, name: fmt.Sprint(r[s.key]), value: fmt.Sprint(r[field])}
	t.question = question(field, t)
	return t, true
}

func askByName(s recordSet, random *rand.Rand) (trial, bool) {
	return s.ask(random, func(field string, t trial) string { return fmt.Sprintf("What is the %s of %s?", field, t.name) })
}

func askByValue(s recordSet, random *rand.Rand) (trial, bool) {
	return s.ask(random, func(field string, t trial) string { return fmt.Sprintf("Which one has the %s %s?", field, t.value) })
}

var forms = []struct {
	name  string
	write func(records []record, key string) string
}{
	{"indented", func(records []record, _ string) string { return encode(record{"data": record{"items": records}}, "  ") }},
	{"one line", func(records []record, _ string) string { return encode(record{"data": record{"items": records}}, "") }},
	{"array", func(records []record, _ string) string { return encode(records, "  ") }},
	{"JSON Lines", func(records []record, _ string) string {
		var text strings.Builder
		for _, r := range records {
			text.WriteString(encode(r, ""))
		}
		return text.String()
	}},
	{"CSV", writeCSV},
	{"keyed by name", writeKeyed},
}

// writeKeyed puts each record under its name, as a lock file does.
func writeKeyed(records []record, key string) string {
	byName := record{}
	for _, r := range records {
		rest := maps.Clone(r)
		delete(rest, key)
		byName[fmt.Sprint(r[key])] = rest
	}
	return encode(record{"items": byName}, "  ")
}

func encode(value any, indent string) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(value) // It was decoded from JSON.
	return text.String()
}

// writeCSV writes the fields that aren't nested.
func writeCSV(records []record, _ string) string {
	columns := map[string]bool{}
	for _, r := range records {
		for field, value := range r {
			switch value.(type) {
			case string, json.Number, bool:
				columns[field] = true
			}
		}
	}
	rows := [][]string{slices.Sorted(maps.Keys(columns))}
	for _, r := range records {
		row := make([]string, len(columns))
		for i, field := range rows[0] {
			if r[field] != nil {
				row[i] = fmt.Sprint(r[field])
			}
		}
		rows = append(rows, row)
	}
	var text strings.Builder
	_ = csv.NewWriter(&text).WriteAll(rows) // A Builder doesn't fail.
	return text.String()
}
