// Stores, runs, scores and reads suites.

import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { clone, create, fromBinary } from "@bufbuild/protobuf";
import type { Connection } from "./connection.js";
import { decode, type Fields, isObject } from "./decode.js";
import { Code, hasCode, invalid, LinevalError } from "./errors.js";
import { RunState } from "./gen/lineval/v1/run_pb.js";
import { RunSpecSchema } from "./gen/lineval/v1/spec_pb.js";
import {
  type Dataset,
  DatasetSchema,
  type SampleResult,
  SampleResultSchema,
  type SampleScore,
  SampleScoreSchema,
  ScorerSchema,
  type SuiteResult,
  type SuiteSpec,
  type SuiteSpecJson,
  SuiteSpecSchema,
} from "./gen/lineval/v1/suite_pb.js";
import { type Suite, type SuiteProgress, SuiteState, type SuiteWarning } from "./gen/lineval/v1/suite_service_pb.js";
import { drive, type DriveOptions, hasParts, newRunId, runOf, useLocal } from "./runs.js";
import { loadSuite } from "./specfile.js";
import { copyFiles } from "./workspace.js";

/** An object shaped like the YAML, a SuiteSpec, or the path of a suite file. */
export type SuiteSource = Fields<SuiteSpecJson> | SuiteSpec | string;

type Score = number | boolean | { score: number | boolean; detail?: string };

/** Scores one run. If it throws, or gives anything else, the run is left unscored. */
export type LocalScorer = (run: SampleResult) => Score | Promise<Score>;

/** Several runs call `eval` and `feedback` at once. If one throws, so does the call, and the suite can be resumed. */
export interface SuiteOptions extends Omit<DriveOptions, "background"> {
  /** A file's path or rows, in place of the suite's samples. */
  dataset?: string | readonly object[];
  /** They answer for the `client` scorers of these names, which are added to a suite that lacks them. */
  scorers?: Record<string, LocalScorer>;
  /** The same suite under the same id goes on where it stopped. Default: a new id. */
  suiteId?: string;
  labels?: Record<string, string>;
  /** The most runs at a time. Default: 16. */
  concurrency?: number;
  /** Also try again what failed or got no score. */
  retryFailed?: boolean;
  /** Score the stored runs of `suiteId` again, as the suite now says, and run nothing. */
  rescore?: boolean;
  onProgress?: (progress: SuiteProgress) => void;
  /** Is told of likely mistakes, before anything runs. Default: a warning of the process. */
  onWarning?: (warning: SuiteWarning) => void;
}

/** A suite as it stood when it was read. */
export interface SuiteReport {
  suite: Suite;
  spec: SuiteSpec;
  /** The figures, by variant. */
  result: SuiteResult;
  /** The runs that are done, whole, by sample, variant and epoch. */
  runs: SampleResult[];
}

const pollMs = 50;

export async function runSuite(
  connection: Connection,
  source: SuiteSource,
  options: SuiteOptions,
): Promise<SuiteReport> {
  const { scorers = {}, concurrency, retryFailed, signal } = options;
  const spec = typeof source === "string" ? await loadSuite(source) : decode(SuiteSpecSchema, source, "spec");
  await copyFiles(spec);
  if (hasParts(options)) useLocal((spec.run ??= create(RunSpecSchema)), options);
  for (const name of Object.keys(scorers)) {
    if (!spec.scorers.some((scorer) => scorer.kind.case === "client" && (scorer.name || "client") === name))
      spec.scorers.push(decode(ScorerSchema, { name, client: null }));
  }
  if (options.rescore && !options.suiteId) throw invalid("suiteId", "name the suite to score again");
  const suiteId = options.suiteId || `suite-${newRunId()}`;
  if (!options.rescore) await store(connection, suiteId, spec, options);
  const { scoreSuite, startSuite } = connection.suites;
  try {
    await attend(connection, suiteId, options, (stop) =>
      options.rescore
        ? connection.call(scoreSuite, { suiteId, scoring: { ...spec, dataset: undefined } }, stop)
        : connection.call(startSuite, { suiteId, concurrency, retryFailed }, stop),
    );
    if (Object.keys(scorers).length > 0) await giveScores(connection, suiteId, scorers, signal);
  } catch (error) {
    // With it the caller can resume a suite whose id was made here.
    if (error instanceof Error) Reflect.set(error, "suiteId", suiteId);
    throw error;
  }
  return suiteReport(connection, suiteId, signal);
}

async function store(connection: Connection, suiteId: string, spec: SuiteSpec, options: SuiteOptions): Promise<void> {
  const { labels, signal, onWarning = (w) => process.emitWarning(`lineval: ${w.field}: ${w.message}`) } = options;
  await readDataset((spec.dataset ??= create(DatasetSchema)), options.dataset);
  await connection.call(connection.suites.createSuite, { suiteId, spec, labels }, signal);
  for (const warning of (await connection.call(connection.suites.checkSuite, { suiteId }, signal)).warnings)
    onWarning(warning);
}

/** Gives the server the bytes, so that it alone has the rules for reading them. */
async function readDataset(into: Dataset, source: SuiteOptions["dataset"]): Promise<void> {
  if (source !== undefined) {
    const rows = typeof source === "string" ? [] : source;
    if (source.length === 0) throw invalid("dataset", "there are no rows");
    into.samples = [];
    into.path = typeof source === "string" ? source : "dataset.jsonl";
    into.content = Buffer.from(rows.map((row) => JSON.stringify(row) + "\n").join(""));
  }
  if (!into.path || into.content.length > 0) return;
  into.content = await readFile(into.path);
  if (into.content.length === 0) throw invalid("dataset.path", `${into.path} is empty`);
}

/** Answers a suite's runs and reports its progress, until the call that `start` makes has ended. */
async function attend(
  connection: Connection,
  suiteId: string,
  options: SuiteOptions,
  start: (signal: AbortSignal) => Promise<{ suite?: Suite }>,
): Promise<void> {
  const leave = new AbortController();
  const signal = AbortSignal.any([leave.signal, ...(options.signal ? [options.signal] : [])]);
  const fail = (error: unknown) => leave.abort(error);
  const answering = new Set<string>();
  let ended: Suite | undefined;
  let shown = "";
  const running = start(signal).then(({ suite }) => (ended = suite), fail);
  try {
    for (let last = false; !last; await Promise.race([running, sleep(pollMs)])) {
      signal.throwIfAborted();
      last = ended !== undefined;
      const progress = options.onProgress && (await progressOf(connection, suiteId, signal));
      if (progress && shown !== (shown = [progress.done, progress.failed].join())) options.onProgress?.(progress);
      if (last || !hasParts(options)) continue;
      const waiting = { state: RunState.WAITING, labels: { "lineval.suite": suiteId } };
      for await (const { runs } of connection.pages(connection.stub.listRuns, waiting, signal)) {
        // A fork keeps its parent's labels.
        for (const { id } of runs.filter((run) => !answering.has(run.id) && !run.parentRunId)) {
          answering.add(id);
          answer(connection, id, options, signal).then(() => answering.delete(id), fail);
        }
      }
    }
  } finally {
    leave.abort();
  }
  if (ended?.state !== SuiteState.FINISHED) {
    const problem = `suite ${suiteId}: ${ended?.error || "it was cancelled"}`;
    throw new LinevalError(problem, Code.FAILED_PRECONDITION, "SUITE_NOT_FINISHED");
  }
}

/** Reads the run afresh, since a list has no prompts and may be out of date. */
async function answer(connection: Connection, runId: string, options: DriveOptions, stop: AbortSignal): Promise<void> {
  // Node warns of a leak when many calls listen to one signal.
  const signal = AbortSignal.any([stop]);
  const run = runOf(await connection.call(connection.stub.getRun, { runId }, signal));
  await drive(connection, run, { ...options, signal });
}

/** Takes the first report of a watch, since GetSuite would work out every figure. */
async function progressOf(connection: Connection, suiteId: string, signal: AbortSignal) {
  try {
    for await (const { suite } of connection.suites.watchSuite({ suiteId }, { signal })) return suite?.progress;
  } catch (error) {
    // The call that runs the suite decides how long to wait for the server.
    if (!hasCode(error, Code.UNAVAILABLE)) throw error;
  }
  return undefined;
}

async function giveScores(
  connection: Connection,
  suiteId: string,
  scorers: Record<string, LocalScorer>,
  signal?: AbortSignal,
): Promise<void> {
  for await (const run of exported(connection, { suiteId, awaitingClient: true }, signal)) {
    const scores = [];
    for (const [name, scorer] of Object.entries(scorers)) {
      if (run.scores.some((given) => given.scorer === name && given.errorReason === "AWAITING_CLIENT"))
        scores.push(await score(name, scorer, run));
    }
    await connection.call(connection.suites.setScores, { suiteId, runId: run.runId, scores }, signal);
  }
}

async function score(name: string, scorer: LocalScorer, run: SampleResult): Promise<SampleScore> {
  try {
    const given: unknown = await scorer(clone(SampleResultSchema, run));
    const { score, detail } = isObject(given) ? given : { score: given, detail: "" };
    if (typeof score !== "boolean" && !Number.isFinite(score))
      throw new TypeError(`a score is a finite number or a boolean, not ${String(score).slice(0, 100)}`);
    return decode(SampleScoreSchema, { scorer: name, value: Number(score), detail });
  } catch (error) {
    return decode(SampleScoreSchema, { scorer: name, error: String(error) });
  }
}

async function* exported(
  connection: Connection,
  request: { suiteId: string; awaitingClient?: boolean },
  signal?: AbortSignal,
): AsyncGenerator<SampleResult, void> {
  const pieces: Uint8Array[] = [];
  for await (const { piece, last } of connection.suites.exportSuite(request, { signal })) {
    pieces.push(piece);
    if (last) yield fromBinary(SampleResultSchema, Buffer.concat(pieces.splice(0)));
  }
}

export async function suiteReport(connection: Connection, suiteId: string, signal?: AbortSignal): Promise<SuiteReport> {
  const { suite, spec, result } = await connection.call(connection.suites.getSuite, { suiteId }, signal);
  if (!suite || !spec || !result) throw new Error("the server's reply has no suite");
  const runs = [];
  for await (const run of exported(connection, { suiteId }, signal)) runs.push(run);
  return { suite, spec, result, runs };
}
