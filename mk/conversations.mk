.PHONY: bench-conversations check-conversations

bench-conversations: build ## Measure what prompts keep of real agents' histories and chats, and what they cost
	@agents=$$(mktemp -d) && trap 'rm -rf "$$agents"' EXIT && tar -xf $(DATA)/agents.tar.xz -C "$$agents" && \
	for set in coding:16000 support:1500 mcp:4000 long:16000; do \
		echo "== $${set%:*}" && bin/lineval estimate "$$agents/$${set%:*}" --room $${set#*:} && \
		go run ./bench/conversations -data "$$agents" -only $${set%:*} -room $${set#*:} costs || exit 1; \
	done
	go run ./bench/conversations -data $(DATA)/chats.tar.xz evidence
	go run ./bench/conversations -data $(DATA)/chats.tar.xz short-turns

check-conversations: ## Replay those histories through Compress in each format, and check every list
	go run ./bench/conversations -data $(DATA)/agents.tar.xz check
