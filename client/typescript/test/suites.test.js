import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { Client } from "lineval";
import { folder } from "./servers.js";

const client = await Client.start();
after(() => client.close());

const dataset = ["a", "bb", "cc", "ddd"].map((input) => ({ input, target: input.toUpperCase() }));
const suite = { run: { limits: { maxSteps: 1 } }, scorers: [{ exact: null }] };
const shout = ({ previous }) => previous.toUpperCase();
const means = (report) => report.result.variants[0].scores.map((score) => score.value?.mean);

test("functions answer and score a suite, and one that gives nonsense leaves its run unscored", async () => {
  const given = { A: () => Promise.reject(new RangeError("no")), BB: () => "1", CC: () => NaN, DDD: () => {} };
  const options = { dataset, eval: shout, suiteId: "scored" };
  const length = (run) => ({ score: run.answer.length, detail: `in ${run.messages.length} messages` });
  const report = await client.runSuite(suite, { ...options, scorers: { length, mine: (run) => given[run.answer]() } });
  assert.deepEqual(means(report), [1, 2, undefined]);
  assert.equal(report.runs[0].scores[1].detail, "in 2 messages");
  const errors = report.runs.map((run) => run.scores[2].error.split(":")[0]);
  assert.deepEqual(errors, ["RangeError", "TypeError", "TypeError", "TypeError"]);
  const again = await client.runSuite(suite, { ...options, rescore: true, scorers: { other: () => false } });
  assert.deepEqual(means(again), [1, 0]);
});

test("a suite goes on after its eval threw", async () => {
  const broken = () => Promise.reject(new RangeError("no"));
  const error = await client.runSuite(suite, { dataset, eval: broken }).catch((error) => error);
  assert.ok(error instanceof RangeError, error);
  const seen = [];
  const onProgress = ({ done }) => seen.push(done);
  const report = await client.runSuite(suite, { dataset, eval: shout, suiteId: error.suiteId, onProgress });
  assert.deepEqual([means(report), seen.at(-1)], [[1], 4]);
});

test("a file finds its data, and long texts come back whole", async () => {
  const long = "é ".repeat(1_500_000);
  writeFileSync(join(folder, "data.csv"), `input,target,note\na,A,${long}\nb,b,\n`);
  writeFileSync(
    join(folder, "suite.yaml"),
    `run: {eval: {expression: input}, limits: {max_steps: 1}, input: unused}
dataset: {path: data.csv}
matrix: {eval.expression: [input, input.upperAscii()]}
scorers: [exact: ]`,
  );
  const warned = [];
  const report = await client.runSuite(join(folder, "suite.yaml"), { onWarning: ({ field }) => warned.push(field) });
  assert.deepEqual(warned, ["run.input"]);
  assert.ok(report.runs[0].vars.note === long);
  const [baselineVariant, variant] = report.result.variants.map(({ name }) => name);
  const { flips } = await client.compare(report.suite.id, report.suite.id, { baselineVariant, variant });
  assert.deepEqual(
    flips.map(({ fixed }) => fixed),
    [true, false],
  );
});
