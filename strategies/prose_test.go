package strategies

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// language makes small talk that never repeats itself, and sentences that hold a fact.
type language struct {
	openings, middles, endings []string
	space                      string
	facts                      []string
}

func (l language) smallTalk(r *rand.Rand) string {
	return strings.Join([]string{pick(r, l.openings...), pick(r, l.middles...), pick(r, l.middles...), pick(r, l.endings...)}, l.space)
}

func phrases(list string) []string { return strings.Split(list, "|") }

var languages = map[string]language{
	"English": {
		phrases("I suppose|Well, honestly|It seems that|Perhaps|You know,|On the whole|Lately|Somehow"),
		phrases("the weather turns|we keep wondering|things move slowly|people talk a lot|nothing much happens|the days feel long|it all works out|plans keep changing"),
		phrases("these days.|for a while.|as usual.|more or less.|in the end.|now and then."), " ",
		phrases("My sister is called Ingrid.|We land on 14 May.|The deposit was 2,400 euros.|The booking code is QX-88213.|Marta Okafor has the spare key."),
	},
	"Russian": {
		phrases("Наверное,|Честно говоря,|Кажется,|В целом|Иногда|Знаешь,"),
		phrases("погода меняется|мы всё думаем|дела идут медленно|люди много говорят|ничего не происходит|дни тянутся|планы меняются"),
		phrases("как обычно.|в последнее время.|так или иначе.|понемногу.|в итоге."), " ",
		phrases("Мою сестру зовут Ингрид.|Мы прилетаем 14 мая.|Залог был 2400 евро.|Наш номер брони 88213.|Ключ лежит у Марты Орловой."),
	},
	"Japanese": {
		phrases("たぶん、|正直なところ、|どうやら|最近は|なんとなく|やはり"),
		phrases("天気も変わって|あれこれ考えて|仕事も進まず|皆よく話して|何も起こらず|毎日が長くて|予定も変わり"),
		phrases("いつも通りです。|しばらく続きます。|まあまあです。|そんな感じです。"), "",
		phrases("妹の名前はイングリッドです。|到着は5月14日になります。|敷金は24万円でした。|予約番号は88213になります。|合鍵はマルタさんが持っています。"),
	},
}

func TestALongChatKeepsItsNamesDatesAndNumbers(t *testing.T) {
	for name, l := range languages {
		r := rand.New(rand.NewPCG(10, 10))
		d := newDriver(t, parseSpec(t, `{"input": "Chat.", "feedback": {"script": {}}, "context": {"distance": {}, "token_budget": 1000}}`))
		talk := func() string { return fmt.Sprint(l.smallTalk(r), l.space, l.smallTalk(r)) }
		for step := range 120 {
			said := talk()
			if step%7 == 0 && step/7 < len(l.facts) {
				said += l.space + l.facts[step/7]
			}
			d.finish(talk(), said+l.space+talk())
			d.fit()
		}
		for _, fact := range l.facts {
			assert.Contains(t, d.fit().Prompt.GetContext(), fact, name)
		}
	}
}

func TestCompressedItemsNeverShowOneThingTwice(t *testing.T) {
	r := rand.New(rand.NewPCG(11, 11))
	d := newDriver(t, parseSpec(t, `{"context": {"distance": {}, "token_budget": 1500}}`))
	const repeated = "def parse_header(raw_bytes):\n    header_size = raw_bytes[0]\n    return raw_bytes[1:header_size]\n"
	for range 40 {
		d.finish(chatter(r) + repeated + chatter(r))
		if !d.fit().Compacted {
			continue
		}
		for _, item := range d.items() {
			if item.GetCompressed() != nil {
				assert.NotContains(t, item.GetData(), "header_size", "the newest item shows it")
			}
		}
	}
}

func TestAFactOutlastsRoutineLinesThatAlsoHaveNumbers(t *testing.T) {
	const news = "The gate to the orchard now opens with 7731."
	for seed := range uint64(5) {
		r := rand.New(rand.NewPCG(12, seed))
		d := newDriver(t, parseSpec(t, `{"input": "Keep the farm's diary.", "feedback": {"script": {}}, "context": {"distance": {}, "token_budget": 700}}`))
		routine := func() string {
			return fmt.Sprintf("We %s %d %s today.\n", pick(r, "picked", "sold", "packed"), 10+r.IntN(900), pick(r, "apples", "pears", "plums"))
		}
		for step := range 80 {
			said := routine() + routine()
			if step == 3 {
				said += news + "\n"
			}
			d.finish("Good.", said+routine())
			d.fit()
		}
		assert.Contains(t, d.fit().Prompt.GetContext(), news, "seed %d", seed)
	}
}

func TestALineThatAnswersTheTaskOutlastsAHugeItem(t *testing.T) {
	const answer = "Descaling the kettle takes vinegar and a little patience."
	for seed := range uint64(5) {
		r, english := rand.New(rand.NewPCG(13, seed)), languages["English"]
		d := newDriver(t, parseSpec(t, `{"input": "How is the kettle descaled?", "context": {"distance": {}, "token_budget": 900}}`))
		for step := range 12 {
			lines := []string{chatter(r), english.smallTalk(r), chatter(r)}
			if step == 1 {
				lines[1] = answer
			}
			d.finish(strings.Join(lines, "\n"))
			d.fit()
		}
		var huge strings.Builder
		for n := range 400 {
			fmt.Fprintf(&huge, "    setting_%d = load_value(%d)\n", r.IntN(1e6), n)
		}
		d.finish(huge.String())
		shown := d.fit().Prompt
		assert.Contains(t, shown.GetContext(), answer, "seed %d", seed)
		assert.Less(t, d.items()[12].GetTokenCount(), int32(500), "seed %d", seed)
	}
}
