// Drives and watches runs.

import { randomBytes } from "node:crypto";
import { create } from "@bufbuild/protobuf";
import { type Connection, Outage } from "./connection.js";
import { decode, type Fields, isObject } from "./decode.js";
import { invalid } from "./errors.js";
import type { ToolCall, ToolCallJson, ToolResult, ToolResultJson } from "./gen/lineval/v1/call_pb.js";
import { ClientEvalSchema, EvalSchema } from "./gen/lineval/v1/eval_pb.js";
import { type Prompt, Role } from "./gen/lineval/v1/prompt_pb.js";
import { type Run, RunState, type Step, type Usage, type UsageJson } from "./gen/lineval/v1/run_pb.js";
import { AdvanceRequestSchema } from "./gen/lineval/v1/run_requests_pb.js";
import type { RunSpec } from "./gen/lineval/v1/spec_pb.js";
import { answerCall, declareTools, type LocalTools, toolNamed } from "./tools.js";
import type { CallOptions } from "./transport.js";

/** What a local function returns where text alone isn't enough. */
export interface Answer {
  /** Required, unless there are calls or results. */
  text?: string;
  /** Finish the run after this step. */
  stop?: boolean;
  /** What was spent, counted toward the limits. */
  usage?: Usage | Fields<UsageJson>;
  /** What predicates see as `exit_code`. */
  exitCode?: number;
  /** Stored with the step, and never shown to an eval. */
  reasoning?: string;
  /** The calls that an output makes, each with `name` and its `arguments` as JSON. */
  toolCalls?: readonly (ToolCall | Fields<ToolCallJson>)[];
  /** For `advance`: results of the pending calls, each with `callId` and `text`. */
  toolResults?: readonly (ToolResult | Fields<ToolResultJson>)[];
}

export type LocalFunction = (prompt: Prompt) => string | Answer | Promise<string | Answer>;

export interface DriveOptions extends CallOptions {
  /** Answers for a `client` eval. If it throws, so does the call, and the run still waits. */
  eval?: LocalFunction;
  /** The same for `client` feedback. */
  feedback?: LocalFunction;
  /** Answer the calls of `client` tools. `run` adds those that the spec lacks. */
  tools?: LocalTools;
  /** Return at once. Otherwise the run is cancelled when its last caller leaves. */
  background?: boolean;
}

/** A finished step, or the run when its state has changed. */
export type WatchEvent = { step: Step; run?: undefined } | { run: Run; step?: undefined };

export function newRunId(): string {
  return randomBytes(8).toString("hex");
}

export function hasParts(options: DriveOptions): boolean {
  return Boolean(options.eval ?? options.feedback ?? options.tools);
}

/** Puts `client` in the spec wherever a local function is given. */
export function useLocal(spec: RunSpec, options: DriveOptions): void {
  for (const name of ["eval", "feedback"] as const) {
    const kind = spec[name]?.kind.case;
    if (!options[name] || kind === "client") continue;
    if (kind) throw invalid(`spec.${name}`, "must be `client` or unset, since a local function is given");
    spec[name] = create(EvalSchema, { kind: { case: "client", value: create(ClientEvalSchema) } });
  }
  declareTools(spec, options.tools ?? {});
}

export function runOf(reply: { run?: Run }): Run {
  if (!reply.run) throw new Error("the server's reply has no run");
  return reply.run;
}

export async function advance(connection: Connection, run: Run, answer: unknown, signal?: AbortSignal): Promise<Run> {
  if (!run.pending) throw invalid("run", `run ${run.id} isn't waiting for an answer`);
  const given = typeof answer === "string" ? { text: answer } : answer;
  if (!isObject(given) || (typeof given.text !== "string" && !given.toolCalls && !given.toolResults))
    throw new TypeError("an answer is a string, or an object with `text`");
  const request = decode(AdvanceRequestSchema, {
    ...given,
    runId: run.id,
    step: run.pending.step,
    role: run.pending.role,
  });
  return runOf(await connection.call(connection.stub.advance, request, signal));
}

/** Takes a run as far as the local functions can. */
export async function drive(connection: Connection, run: Run, options: DriveOptions): Promise<Run> {
  for (;;) {
    const local = run.pending?.role === Role.FEEDBACK ? options.feedback : options.eval;
    const forTools = run.pending?.role === Role.TOOL;
    const canAnswer = forTools
      ? run.pending?.toolCalls.some(({ name }) => toolNamed(options.tools ?? {}, name))
      : local;
    const pending =
      canAnswer && run.state === RunState.WAITING && (await connection.wholePrompt(run.pending, options.signal));
    if (!pending) return connection.fillRun(run, options.signal);
    try {
      if (forTools) run = await answerCalls(connection, run, pending, options);
      else run = await advance(connection, run, await local?.(pending), options.signal);
    } catch (error) {
      // With it the caller can resume a run whose id was made here.
      if (error instanceof Error) Reflect.set(error, "runId", run.id);
      throw error;
    }
  }
}

/** Runs the pending calls together, and sends each result as it comes. */
async function answerCalls(connection: Connection, run: Run, pending: Prompt, options: DriveOptions): Promise<Run> {
  // One request at a time, so that the last reply has the newest state.
  let sent = Promise.resolve(run);
  await Promise.all(
    pending.toolCalls.map(async (call) => {
      const tool = toolNamed(options.tools ?? {}, call.name);
      if (!tool) return;
      const toolResults = [await answerCall(tool, call)];
      await (sent = sent.then(() => advance(connection, run, { toolResults }, options.signal)));
    }),
  );
  return sent;
}

export async function* watch(
  connection: Connection,
  runId: string,
  afterStep: number,
  signal?: AbortSignal,
): AsyncGenerator<WatchEvent, void> {
  await connection.reach(signal);
  // The last state yielded, which a new stream would tell again.
  let told = "";
  for (const outage = new Outage(connection.patienceMs); ;) {
    try {
      for await (const { event } of connection.stub.watchRun({ runId, afterStep }, { signal })) {
        outage.end();
        if (event.case === "step") {
          const step = await connection.fillStep(event.value, signal);
          afterStep = step.number;
          yield { step };
        } else if (event.case === "run" && standing(event.value) !== told) {
          const run = await connection.fillRun(event.value, signal);
          told = standing(run);
          yield { run };
        }
      }
      return;
    } catch (error) {
      await outage.waitOut(error);
    }
  }
}

function standing({ state, pending }: Run): string {
  return [state, pending?.step, pending?.role, pending?.toolCalls.map(({ id }) => id)].join();
}
