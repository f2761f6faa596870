// The vectors that every client passes.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { Client, LinevalError, loadSpec, parse, PromptSchema, RunSchema, RunSpecSchema, toJson } from "lineval";
import { all, folder } from "./servers.js";

const vectors = JSON.parse(readFileSync(new URL("../../testdata/vectors.json", import.meta.url), "utf8"));
const client = await Client.start();
after(() => client.close());

function each(section, check) {
  assert.ok(vectors[section].length);
  for (const v of vectors[section]) test(`${section}: ${v.name}`, () => check(v));
}

each("paging", async ({ request: { items, lengths, budget, unit }, pages }) => {
  const cut = await client.cutPages(items ?? lengths, budget, { unit });
  assert.deepEqual(
    cut.map(({ start, count, length }) => ({ start, count, length: Number(length) })),
    pages,
  );
});

each("tokens", async (v) => assert.deepEqual(await client.countTokens(v.texts, { tokenizer: v.name }), v.counts));

each("distill", async (v) => {
  const reply = await client.distill(v.text, v.options);
  assert.equal(reply.view, v.view);
  assert.equal(await client.peek(reply.handle), v.text);
});

each("runs", async (v) => {
  let last;
  const run = await client.run(v.spec, { eval: (prompt) => v.answers[(last = prompt).step - 1] });
  const steps = await all(client.steps(run.id));
  const column = (name) => steps.map((step) => step[name]);
  assert.deepEqual([run.output, toJson(RunSchema, run).stopReason], [v.output, v.stop_reason]);
  assert.deepEqual(column("feedback"), v.feedback);
  assert.deepEqual(column("output"), v.answers.slice(0, steps.length));
  assert.deepEqual(column("promptTokens").slice(0, v.prompt_tokens.length), v.prompt_tokens);
  assert.equal(column("compacted").includes(true), v.compacts);
  assert.ok(Math.max(...column("promptTokens")) <= (v.spec.context.token_budget ?? Infinity));
  if (v.last_messages) assert.deepEqual(toJson(PromptSchema, last).messages, v.last_messages);
});

each("specs", async (v) => {
  const path = join(folder, "spec");
  writeFileSync(path, v.file ?? "");
  const read = async () => (v.given ? parse(RunSpecSchema, v.given) : loadSpec(path));
  if (v.spec) return assert.deepEqual(toJson(RunSpecSchema, await read()), v.spec);
  const says = (error) => v.refused.every((words) => error.message.replace(path, "").includes(words));
  await assert.rejects(read, (error) => error instanceof LinevalError && says(error));
});
