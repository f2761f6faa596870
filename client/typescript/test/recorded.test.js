import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Client, peekTool, StopReason } from "lineval";
import "./servers.js";

const client = await Client.start();
after(() => client.close());

const step = (n) => [
  { role: "assistant", tool_calls: [{ id: `c${n}`, type: "function", function: { name: "read", arguments: "{}" } }] },
  {
    role: "tool",
    tool_call_id: `c${n}`,
    content: Array.from({ length: 30 }, (_, line) => `file ${n}, line ${line}: key_${n}_${line}`).join("\n"),
  },
];

test("a loop is fitted and recorded", async () => {
  const loop = client.record(2000, { tools: [{ type: "function", function: { name: "read" } }] });
  loop.add({ role: "user", content: "Read every file." });
  let before = await loop.fit();
  let compactions = 0;
  for (let n = 0; n < 20; n++) {
    const [reply, result] = step(n);
    loop.addReply({ prompt_tokens: 9, completion_tokens: 2 }, reply);
    loop.add(result);
    const fitted = await loop.fit();
    assert.ok(fitted.tokenCount <= 2000);
    assert.equal(fitted.messages.at(-2), reply);
    if (fitted.compacted) compactions++;
    else assert.deepEqual(fitted.messages.slice(0, -2), before.messages);
    before = fitted;
  }
  assert.ok(compactions > 0 && compactions < 10);
  assert.equal(before.tools.at(-1).function.name, peekTool);
  const answers = await Promise.all([loop.peek({ query: "key_1_17" }), loop.peek('{"query": "key_2_3"}')]);
  assert.match(answers.join(), /key_1_17.*key_2_3/s);
  const run = await loop.finish();
  assert.deepEqual([run.stepCount, Number(run.usage.inputTokens), run.stopReason], [20, 180, StopReason.CLIENT]);
});

test("what is wrong with a loop is named", async () => {
  assert.throws(() => client.record(0), /token_budget/);
  const loop = client.record(100);
  loop.add({ role: "user", content: "Hi" }, step(1)[1]);
  await assert.rejects(loop.fit(), /messages\[1\]/);
});
