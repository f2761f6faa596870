module github.com/lineval/lineval/bench/speed/peers/bare

go 1.26.0

require github.com/sashabaranov/go-openai v1.43.0
