# The agents are installed outside the source tree, and kept between runs.
AGENTS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/lineval-agents

.PHONY: test-agents

test-agents: $(AGENTS)/installed ## Run the OpenAI Agents SDK, Codex, Claude Code and opencode through the proxy
	go test ./e2e/agents -count=1 -v -tags agents -installed $(AGENTS)

$(AGENTS)/installed: e2e/agents/programs/package.json e2e/agents/programs/requirements.txt
	python3 -m venv $(AGENTS)/python
	$(AGENTS)/python/bin/pip install -q --disable-pip-version-check -r e2e/agents/programs/requirements.txt
	cp e2e/agents/programs/package.json $(AGENTS)
	cd $(AGENTS) && npm install --no-audit --no-fund --loglevel=error
	touch $@
