import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { Client, StopReason, tool } from "lineval";
import { z } from "zod";
import { all, folder } from "./servers.js";

const client = await Client.start({ allowCommands: [["./tool"]], allowWorkspace: true, allowEnv: ["MORE"] });
after(() => client.close());

const calling = (...calls) => ({
  eval: {
    script: { replies: [{ toolCalls: calls.map(([name, args]) => ({ name, arguments: args })) }, { text: "done" }] },
  },
});
const results = async ({ id }) =>
  (await all(client.steps(id))).flatMap((step) => step.toolCalls.map(({ result }) => [result.text, result.isError]));

test("functions are tools, with a Zod or a JSON schema", async () => {
  const order = tool({
    description: "Orders an item.",
    parameters: z.object({
      item: z.string().refine((name) => name !== "cat", "not for sale"),
      count: z.int().default(2),
    }),
    run: (args) => args,
  });
  const refuse = {
    parameters: { type: "object", required: ["why"] },
    run: ({ why }) => Promise.reject(new Error(why)),
  };
  const spec = calling(
    ["order", { item: "hat" }],
    ["order", { item: "cat" }],
    ["refuse", { why: "no" }],
    ["refuse", {}],
  );
  const run = await client.run(spec, { tools: { order, refuse } });
  assert.equal(run.stopReason, StopReason.ANSWERED);
  assert.deepEqual(await results(run), [
    ['{"item":"hat","count":2}', false],
    ["Error: not for sale", true],
    ["Error: no", true],
    ["Error: the arguments don't fit the tool's schema: missing property 'why'", true],
  ]);
  assert.deepEqual(JSON.parse((await client.prompt(run.id, 1)).prompt.tools[0].parameters).required, ["item"]);
});

test("a step's calls run together, and those with no function wait", async () => {
  let release;
  const tools = { first: () => new Promise((resolve) => (release = resolve)), second: () => release("released") };
  const agent = ({ step }) =>
    step > 1 ? "done" : { toolCalls: ["first", "second", "toString"].map((name) => ({ name })) };
  const run = await client.run({ tools: [{ name: "toString", client: null }] }, { eval: agent, tools });
  await client.advance(run, { toolResults: run.pending.toolCalls.map(({ id }) => ({ callId: id, text: "by hand" })) });
  assert.equal((await client.resume(run.id, { eval: agent })).output, "done");
  assert.deepEqual(
    (await results(run)).map(([text]) => text),
    ["released", "", "by hand"],
  );
});

test("a spec file brings the files that it copies", async () => {
  mkdirSync(join(folder, "data"));
  writeFileSync(join(folder, "data", "a.txt"), "from a file");
  writeFileSync(join(folder, "tool"), "#!/bin/sh\ncat data/a.txt; echo $MORE", { mode: 0o700 });
  const spec = join(folder, "copy.yaml");
  writeFileSync(
    spec,
    "workspace: {copy: [tool, data/], env: {MORE: .}}\neval: {command: {argv: [./tool]}}\nturns: [a]",
  );
  assert.equal((await client.run(spec)).output, "from a file.\n");
  for (const name of ["../tool", "/etc/hosts", "missing"]) {
    await assert.rejects(client.run({ workspace: { copy: [name] } }), { field: "workspace.copy[0]" });
  }
});
