import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { Client, Code, CreateSuiteRequestSchema, parse, RunState, StopReason } from "lineval";
import { Provider } from "lineval/promptfoo";
import { all } from "./servers.js";

const count = { input: 0, eval: { expression: "int(previous) + 1" } };
const client = await Client.start();
after(() => client.close());

const outputs = async (runId) => (await all(client.steps(runId))).map((step) => step.output);

test("local feedback can stop and report usage", async () => {
  const feedback = ({ output }) => ({ text: output, stop: output === "2", usage: { inputTokens: 5 }, exitCode: 0 });
  const run = await client.run(count, { feedback });
  assert.deepEqual([run.stepCount, run.stopReason, run.usage.inputTokens], [2, StopReason.CLIENT, 10n]);
  assert.equal((await all(client.steps(run.id)))[0].exitCode, 0);
});

test("a function that throws leaves the run to resume", async () => {
  const once = ({ step }) => (step === 1 ? "one" : Promise.reject(new RangeError("no")));
  const error = await client.run({ limits: { maxSteps: 3 } }, { eval: once }).catch((error) => error);
  assert.ok(error instanceof RangeError);
  await assert.rejects(client.resume(error.runId, { eval: () => {} }), TypeError);
  assert.equal((await client.advance(await client.get(error.runId), "half \ud83d")).pending.step, 3);
  await client.resume(error.runId, { eval: () => "end" });
  assert.deepEqual(await outputs(error.runId), ["one", "half \ufffd", "end"]);
});

test("resume, fork, cancel and delete", async () => {
  const run = await client.run({ ...count, limits: { max_steps: 2 } }, { input: "10" });
  assert.equal((await client.resume(run.id, { limits: { max_steps: 4 } })).output, "14");
  const fork = await client.fork(run.id, 1, { overrides: { eval: { client: null } } });
  assert.equal(fork.pending.previous, "11");
  assert.equal((await client.cancel(fork.id)).state, RunState.CANCELLED);
  await client.delete(fork.id);
  await assert.rejects(client.get(fork.id), { code: Code.NOT_FOUND, reason: "RUN_NOT_FOUND" });
});

test("a signal cancels a run, and ends a watch", async () => {
  const controller = new AbortController();
  const { signal } = controller;
  const { id } = await client.run({ ...count, limits: { max_steps: 1 } });
  const running = client.resume(id, { limits: { max_steps: 1_000_000 }, signal });
  while ((await client.get(id)).stepCount === 1);
  const watching = all(client.watch(id, { signal }));
  controller.abort(new RangeError("enough"));
  await Promise.all([assert.rejects(running, RangeError), assert.rejects(watching, RangeError)]);
  assert.equal((await all(client.watch(id))).at(-1).run.state, RunState.CANCELLED);
});

test("lists page by themselves", async () => {
  const run = await client.run({ ...count, limits: { max_steps: 1100 } });
  assert.deepEqual(
    await outputs(run.id),
    Array.from({ length: 1100 }, (_, i) => String(i + 1)),
  );
  const labels = { batch: "a" };
  const ids = [];
  for (let i = 0; i < 105; i++) ids.unshift((await client.run({ ...count, labels, limits: { max_steps: 1 } })).id);
  assert.deepEqual(
    (await all(client.runs({ labels, state: RunState.FINISHED }))).map(({ id }) => id),
    ids,
  );
});

test("cut text is fetched whole", async () => {
  const large = "é a line\n".repeat(550_000);
  const texts = [];
  const spec = { input: large, context: { tokenizer: "chars" }, limits: { max_steps: 2 } };
  const run = await client.run(spec, { eval: (prompt) => texts.push(prompt.previous) && large });
  const shown = await client.prompt(run.id, 2);
  texts.push(run.output, shown.prompt.previous, shown.items[0].data, (await client.spec(run.id)).input);
  for await (const event of client.watch(run.id, { afterStep: 1 })) texts.push((event.step ?? event.run).output);
  for await (const step of client.steps(run.id, { afterStep: 1 })) texts.push(step.output);
  assert.deepEqual(
    texts.map((text) => text === large),
    Array(9).fill(true),
  );
});

test("a refused field is named", async () => {
  const refused = (field) => ({ name: "LinevalError", code: Code.INVALID_ARGUMENT, field });
  await assert.rejects(client.run({ eval: { expression: "1 +" } }), refused("spec.eval.expression"));
  await assert.rejects(client.run({ limits: { max_step: 1 } }), refused("spec.limits.max_step"));
  await assert.rejects(client.run(count, { eval: String }), refused("spec.eval"));
});

test("fit keeps a chat within its budget", async () => {
  const chat = [
    { role: "system", content: "Be brief." },
    { role: "user", name: "me", content: "Find the key.", refusal: undefined },
  ];
  let last = { messages: [] };
  let compactions = 0;
  for (let step = 0; step < 20; step++) {
    const call = { id: `c${step}`, type: "function", function: { name: "look", arguments: "{}" } };
    chat.push({ role: "assistant", content: null, tool_calls: [call] });
    chat.push({ role: "tool", tool_call_id: call.id, content: `room ${step} is empty\n`.repeat(10) });
    const fitted = await client.fit(chat, 700, { state: last.state });
    assert.ok(fitted.tokenCount <= 700);
    assert.equal(fitted.messages.at(-1), chat.at(-1));
    assert.ok(fitted.messages.every((message) => Object.keys(message)[0] === "role"));
    if (fitted.compacted) compactions++;
    else assert.equal(JSON.stringify(fitted.messages.slice(0, last.messages.length)), JSON.stringify(last.messages));
    last = fitted;
  }
  await assert.rejects(client.fit(chat, 0), { field: "context.token_budget" });
  assert.ok(compactions > 0 && compactions < 10);
  assert.equal(await client.peek(last.items[0].handle, { lastLine: 1 }), "room 0 is empty\n");
});

test("fit answers in Anthropic's format, with its images and a peek tool", async () => {
  const image = { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA".repeat(1000) } };
  const tools = [{ name: "look", input_schema: { type: "object" } }];
  const chat = [{ role: "user", content: [image, { type: "text", text: "Find the key." }] }];
  let fitted;
  for (let room = 0; room < 12; room++) {
    const content = Array.from({ length: 30 }, (_, shelf) => `shelf ${shelf} holds item_${room}_${shelf}`).join("\n");
    chat.push({ role: "assistant", content: [{ type: "tool_use", id: `c${room}`, name: "look", input: { room } }] });
    chat.push({ role: "user", content: [{ type: "tool_result", tool_use_id: `c${room}`, content }] });
    const context = { distance: { allowPeek: true } };
    fitted = await client.fit(chat, 4000, { state: fitted?.state, tools, system: [{ text: "Be brief." }], context });
    assert.ok(fitted.tokenCount <= 4000);
    assert.equal(fitted.messages.at(-1), chat.at(-1));
  }
  assert.notEqual(fitted.messages[0], chat[0]);
  assert.deepEqual(fitted.messages[0].content[0], image);
  assert.deepEqual(
    fitted.tools.map((each) => each.name),
    ["look", "lineval_peek"],
  );
  const hidden = chat[2].content[0].content.split("\n").find((line) => !JSON.stringify(fitted.messages).includes(line));
  assert.ok((await client.answerPeek(fitted, { query: hidden.split(" ").at(-1) })).includes(hidden));
  await assert.rejects(client.fit([chat[0], { role: "user", content: 1n }], 700), { field: "messages[1]" });
});

test("the raw stubs carry the token", async () => {
  const spec = {
    run: { eval: { expression: "input" }, limits: { max_steps: 1 } },
    dataset: { samples: [{ input: "a", target: "a" }] },
    scorers: [{ exact: null }],
  };
  const { suite } = await client.suites.createSuite(parse(CreateSuiteRequestSchema, { spec }));
  await client.suites.startSuite({ suiteId: suite.id });
  assert.equal((await all(client.suites.watchSuite({ suiteId: suite.id }))).at(-1).suite.sampleCount, 1);
});

test("the promptfoo provider gives a fault as a test's error", async () => {
  const call = async (spec, vars) => {
    const provider = new Provider({ config: { spec } });
    return provider.callApi("{{x", { vars }).finally(() => provider.cleanup());
  };
  const spec = { eval: { expression: "input + vars.a + vars.b" }, vars: { a: 1, b: 2 }, limits: { max_steps: 1 } };
  assert.equal((await call(spec, { b: [3] })).output, "{{x1[3]");
  assert.match((await call(count)).error, /^lineval run \w+ didn't finish: /);
  assert.match((await call({ eval: { client: null } })).error, /^config.spec.eval: /);
  assert.match((await call("missing.yaml")).error, /missing.yaml/);
});

test("both packages have the version that the docs install", () => {
  const read = (path) => readFileSync(new URL(path, import.meta.url), "utf8");
  const { version } = JSON.parse(read("../package.json"));
  assert.ok(read("../../python/pyproject.toml").includes(`\nversion = "${version}"\n`));
  for (const page of ["typescript", "integrations"])
    assert.ok(read(`../../../docs/guides/${page}.md`).includes(`-${version}.tgz`));
});
