# An agent fixes a failing test in a workspace of its own, with a shell tool and
# the MCP filesystem server. It needs Node.js, and npx fetches that server once.
# A script plays the agent. With --model NAME a model does, and its commands run
# with your rights: docs/guides/tools.md shows how to run them in a container.
messages:
  - role: system
    content: You fix bugs in the project in your working folder. Never change its tests. When they pass, say what was wrong.
  - role: user
    content: "`node --test` fails. Fix it."
workspace:
  copy: [shell-tool, package.json, median.js, median.test.js]
tools:
  - name: shell
    description: Run a shell command in the project's folder.
    parameters: {type: object, properties: {cmd: {type: string}}, required: [cmd]}
    command: {argv: [./shell-tool]}
mcp_servers:
  - name: files
    argv: [npx, --yes, --prefer-offline, "@modelcontextprotocol/server-filesystem@2026.8.31", .]
    tools: [list_directory, read_text_file, edit_file]
    timeout: 3m
context: {token_budget: 8000}
limits: {max_steps: 20}
eval:
  script:
    replies:
      - tool_calls:
          - {name: shell, arguments: {cmd: node --test}}
          - {name: list_directory, arguments: {path: .}}
      - tool_calls:
          - {name: read_text_file, arguments: {path: median.js}}
      - text: With no comparison, sort() orders numbers as text.
        tool_calls:
          - name: edit_file
            arguments: {path: median.js, edits: [{oldText: "sort()", newText: "sort((a, b) => a - b)"}]}
      - tool_calls:
          - {name: shell, arguments: {cmd: node --test}}
      - text: The test passes. median() sorted its numbers as text, so 10 came before 9.
