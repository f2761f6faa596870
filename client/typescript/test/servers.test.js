// Servers that start, stop, refuse and come back.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { test } from "node:test";
import { Client, Code, RunState } from "lineval";
import { all, serve } from "./servers.js";

function dial(t, address, options) {
  const client = new Client(address, options);
  t.after(() => client.close());
  return client;
}

function listens(address) {
  const socket = connect(address.split(":")[1], "127.0.0.1");
  return once(socket, "connect").then(
    () => !!socket.destroy(),
    () => false,
  );
}

const oneLine = (reason, advice) => ({ reason, message: new RegExp(`^.*${advice}.*$`) });

test("a server never reached is an error at once", async (t) => {
  const server = await serve(t);
  await server.kill();
  const client = dial(t, server.address, { patienceMs: 3_600_000 });
  const error = oneLine("SERVER_UNREACHABLE", "start it with `lineval serve`");
  await assert.rejects(client.run({}), error);
  await assert.rejects(all(client.watch("a")), error);
});

test("a wrong token says what to do", async (t) => {
  const { address } = await serve(t);
  await assert.rejects(dial(t, address, { token: "wrong" }).run({}), oneLine("TOKEN_WRONG", "LINEVAL_TOKEN"));
  await assert.rejects(all(dial(t, address).watch("a")), oneLine("TOKEN_MISSING", "LINEVAL_TOKEN"));
});

test("a run and its watcher outlive crashes", async (t) => {
  const server = await serve(t);
  const [driver, watcher] = [0, 1].map(() => dial(t, server.address, { token: "t" }));
  const run = await driver.run({ eval: { client: null }, limits: { max_steps: 5 } });
  const events = watcher.watch(run.id);
  assert.equal((await events.next()).value.run.pending.step, 1);
  const watching = all(events);
  const asked = [];
  const answer = async ({ step }) => {
    asked.push(step);
    if (step === 1 || step === 4) await server.kill().then(server.start);
    return String(step);
  };
  assert.equal((await driver.resume(run.id, { eval: answer })).output, "5");
  const seen = await watching;
  assert.deepEqual(asked, [1, 2, 3, 4, 5]);
  assert.deepEqual(
    seen.flatMap(({ step }) => step?.number ?? []),
    asked,
  );
  const waits = [1, ...seen.flatMap(({ run }) => run?.pending?.step ?? [])];
  assert.deepEqual(waits, [...new Set(waits)]);
  assert.equal(seen.at(-1).run.state, RunState.FINISHED);
});

test("patience runs out", async (t) => {
  const server = await serve(t);
  const client = dial(t, server.address, { token: "t", patienceMs: 300 });
  await client.countTokens([]);
  await server.kill();
  await assert.rejects(client.countTokens([]), { code: Code.UNAVAILABLE });
});

test("a private server ends with its client", async (t) => {
  const argv = ["echo", "it's $HOME"];
  const client = await Client.start({ allowCommands: [argv] });
  assert.match((await client.run({ eval: { command: { argv } }, limits: { max_steps: 1 } })).output, /it's \$HOME/);
  await assert.rejects(dial(t, client.address).countTokens([]), { code: Code.UNAUTHENTICATED });
  const waiting = await client.run({ eval: { client: null } });
  const watching = assert.rejects(all(client.watch(waiting.id)), { reason: "CLIENT_CLOSED" });
  await client.close();
  await watching;
  assert.equal(await listens(client.address), false);
});

test("a script that never closes its client ends, and so does its server", { timeout: 60_000 }, async () => {
  const script =
    "const c = await (await import('lineval')).Client.start(); await c.countTokens([]); console.log(c.address)";
  const address = String(execFileSync(process.execPath, ["--input-type=module", "-e", script], { timeout: 60_000 }));
  while (await listens(address.trim()));
});

test("a server that can't start says why", async () => {
  await assert.rejects(Client.start({ binary: "./none" }), oneLine("SERVER_NOT_STARTED", "go install"));
  await assert.rejects(Client.start({ config: "no.yaml" }), oneLine("SERVER_NOT_STARTED", "no.yaml"));
});
