package strategies_test

import (
	"fmt"
	"log"

	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

func ExampleHistory() {
	history, err := strategies.NewHistory(&pb.RunSpec{
		Input: new("Count."),
		Context: &pb.ContextStrategy{
			Kind:        &pb.ContextStrategy_Window{Window: &pb.WindowContext{}},
			TokenBudget: 26,
			Tokenizer:   "chars",
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	for i, output := range []string{"one", "two", "three", "four", "five", "six", "seven"} {
		step := int32(i + 1)
		fitted, err := history.Fit(strategies.Ask{Step: step})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%2d %q\n", fitted.Prompt.GetTokenCount(), fitted.Prompt.GetMessages()[0].GetContent())
		history.Append(step, pb.Role_ROLE_OUTPUT, output)
	}
	// Output:
	//  6 "Count."
	// 10 "Count.\none"
	// 14 "Count.\none\ntwo"
	// 20 "Count.\none\ntwo\nthree"
	// 25 "Count.\none\ntwo\nthree\nfour"
	// 26 "Count.\ntwo\nthree\nfour\nfive"
	// 26 "Count.\nthree\nfour\nfive\nsix"
}
