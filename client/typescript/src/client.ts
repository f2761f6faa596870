import { create } from "@bufbuild/protobuf";
import type { ChannelCredentials } from "@grpc/grpc-js";
import { distill } from "./budgeting.js";
import { Connection } from "./connection.js";
import { decode, type Fields } from "./decode.js";
import { fit, type FitOptions, type FittedWithTools } from "./fit.js";
import {
  type DistillRequestJson,
  type DistillResponse,
  type PeekRequestJson,
  PeekRequestSchema,
} from "./gen/lineval/v1/distill_pb.js";
import type { EvalService } from "./gen/lineval/v1/eval_service_pb.js";
import {
  CountTokensRequestSchema,
  CutPagesRequestSchema,
  type LengthUnit,
  type LengthUnitJson,
  type Page,
} from "./gen/lineval/v1/paging_pb.js";
import type { Role } from "./gen/lineval/v1/prompt_pb.js";
import type { Run, RunState, Step } from "./gen/lineval/v1/run_pb.js";
import * as requests from "./gen/lineval/v1/run_requests_pb.js";
import {
  type Limits,
  type LimitsJson,
  type RunSpec,
  type RunSpecJson,
  RunSpecSchema,
} from "./gen/lineval/v1/spec_pb.js";
import type { CompareSuitesResponse, SuiteService } from "./gen/lineval/v1/suite_service_pb.js";
import { ViewService } from "./gen/lineval/v1/view_service_pb.js";
import { argumentsJson } from "./messages.js";
import { RecordedLoop, type RecordOptions } from "./recorded.js";
import {
  advance,
  type Answer,
  drive,
  type DriveOptions,
  newRunId,
  runOf,
  useLocal,
  watch,
  type WatchEvent,
} from "./runs.js";
import { type Server, type ServerOptions, startServer } from "./server.js";
import { loadSpec } from "./specfile.js";
import { runSuite, type SuiteOptions, type SuiteReport, suiteReport, type SuiteSource } from "./suites.js";
import { type CallOptions, type Stub, Transport } from "./transport.js";
import { copyFiles } from "./workspace.js";

/** An object shaped like the YAML, or a RunSpec. */
export type Spec = Fields<RunSpecJson> | RunSpec;

export interface ClientOptions {
  /** Default: LINEVAL_TOKEN. */
  token?: string;
  /** True trusts the system's roots. */
  tls?: boolean | ChannelCredentials;
  /** How long to wait for a server that has gone away. Default: 30,000. One never reached is an error at once. */
  patienceMs?: number;
}

export interface RunOptions extends DriveOptions {
  /** Replaces the spec's. */
  input?: string;
  /** The same spec under the same id goes on where that run stopped. Default: a new id. */
  runId?: string;
}

export interface ResumeOptions extends DriveOptions {
  /** Merged field by field. */
  limits?: Limits | Fields<LimitsJson>;
}

export interface ForkOptions extends DriveOptions {
  overrides?: Spec;
  /** Paths in the spec to unset first, such as "limits.timeout". */
  clear?: readonly string[];
  newRunId?: string;
}

export interface StepsOptions extends CallOptions {
  afterStep?: number;
}

/** A connection to lineval. */
export class Client {
  /** Every RPC of EvalService, with the token and typed errors. */
  readonly service: Stub<typeof EvalService>;
  /** The same for SuiteService. */
  readonly suites: Stub<typeof SuiteService>;
  /** The same for ViewService. */
  readonly views: Stub<typeof ViewService>;
  readonly #connection: Connection;
  #server?: Server;

  /** Connects at the first call. */
  constructor(
    readonly address = "127.0.0.1:50051",
    { token = process.env.LINEVAL_TOKEN ?? "", tls = false, patienceMs = 30_000 }: ClientOptions = {},
  ) {
    this.#connection = new Connection(new Transport(address, token.trim(), tls), patienceMs);
    this.service = this.#connection.stub;
    this.suites = this.#connection.suites;
    this.views = this.#connection.transport.stub(ViewService);
  }

  /** Starts a private server, which stops when the client is closed or this process ends. */
  static async start(options: ServerOptions = {}): Promise<Client> {
    const server = await startServer(options);
    const client = new Client(server.address, { token: server.token, patienceMs: 0 });
    client.#server = server;
    return client;
  }

  /** Foreground runs that still go on are cancelled, and can be resumed. */
  async close(): Promise<void> {
    this.#connection.transport.close();
    await this.#server?.stop();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Runs a spec, or the file at a path, until it ends or waits for an answer that no local function gives. */
  async run(spec: Spec | string, options: RunOptions = {}): Promise<Run> {
    const merged = typeof spec === "string" ? await loadSpec(spec) : decode(RunSpecSchema, spec, "spec");
    merged.input = decode(RunSpecSchema, { input: options.input }).input ?? merged.input;
    useLocal(merged, options);
    await copyFiles(merged);
    const request = { spec: merged, runId: options.runId || newRunId(), background: options.background };
    return drive(
      this.#connection,
      runOf(await this.#connection.call(this.service.evaluate, request, options.signal)),
      options,
    );
  }

  /** Answers what a waiting run asks in `run.pending`. */
  async advance(run: Run, answer: string | Answer, { signal }: CallOptions = {}): Promise<Run> {
    return this.#connection.fillRun(await advance(this.#connection, run, answer, signal), signal);
  }

  /** Continues a run that waits, failed, was cancelled, or reached a limit now raised. */
  async resume(runId: string, options: ResumeOptions = {}): Promise<Run> {
    const { limits, background, signal } = options;
    const request = decode(requests.ResumeRunRequestSchema, { runId, limits, background });
    return drive(
      this.#connection,
      runOf(await this.#connection.call(this.service.resumeRun, request, signal)),
      options,
    );
  }

  /** Starts a new run from another's first steps. */
  async fork(runId: string, afterStep: number, options: ForkOptions = {}): Promise<Run> {
    const { overrides, clear, background, signal } = options;
    const fields = { runId, afterStep, overrides, clear, background, newRunId: options.newRunId || newRunId() };
    const request = decode(requests.ForkRunRequestSchema, fields);
    await copyFiles(request.overrides);
    const reply = await this.#connection.call(this.service.forkRun, request, signal);
    return drive(this.#connection, runOf(reply), options);
  }

  /** Returns a run as it stands. */
  async get(runId: string, { signal }: CallOptions = {}): Promise<Run> {
    return this.#connection.fillRun(runOf(await this.#connection.call(this.service.getRun, { runId }, signal)), signal);
  }

  /** Returns a run's spec, with every default filled in. */
  async spec(runId: string, { signal }: CallOptions = {}): Promise<RunSpec> {
    const { spec, specHandle } = await this.#connection.call(this.service.getRun, { runId }, signal);
    return spec ?? this.#connection.message(RunSpecSchema, specHandle, signal);
  }

  /** Stops a run and keeps its steps. */
  async cancel(runId: string, { signal }: CallOptions = {}): Promise<Run> {
    return this.#connection.fillRun(
      runOf(await this.#connection.call(this.service.cancelRun, { runId }, signal)),
      signal,
    );
  }

  /** Deletes a run that has ended. */
  async delete(runId: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#connection.reach(signal);
    await this.service.deleteRun({ runId }, { signal });
  }

  /** Yields the runs in this state that have all of these labels, newest first. */
  async *runs({
    signal,
    ...filter
  }: CallOptions & { state?: RunState; labels?: Record<string, string> } = {}): AsyncGenerator<Run, void> {
    for await (const page of this.#connection.pages(
      this.service.listRuns,
      decode(requests.ListRunsRequestSchema, filter),
      signal,
    )) {
      for (const run of page.runs) yield await this.#connection.fillRun(run, signal);
    }
  }

  /** Yields a run's finished steps. */
  async *steps(runId: string, { afterStep, signal }: StepsOptions = {}): AsyncGenerator<Step, void> {
    for await (const page of this.#connection.pages(this.service.listSteps, { runId, afterStep }, signal)) {
      for (const step of page.steps) yield await this.#connection.fillStep(step, signal);
    }
  }

  /** Yields each step once and in order, and the run at each change of state, until it ends. It reconnects. */
  watch(runId: string, { afterStep = 0, signal }: StepsOptions = {}): AsyncGenerator<WatchEvent, void> {
    return watch(this.#connection, runId, afterStep, signal);
  }

  /** Returns exactly what a step was shown, and the history behind it. */
  async prompt(
    runId: string,
    step: number,
    { role, signal }: CallOptions & { role?: Role } = {},
  ): Promise<requests.GetPromptResponse> {
    const whole = create(requests.GetPromptResponseSchema);
    for await (const page of this.#connection.pages(this.service.getPrompt, { runId, step, role }, signal)) {
      whole.prompt ??= await this.#connection.wholePrompt(page.prompt, signal);
      for (const item of page.items) whole.items.push(await this.#connection.fillItem(item, signal));
    }
    return whole;
  }

  /** Runs a suite, or the file at a path, to its end, and returns its figures and its whole results. */
  runSuite(suite: SuiteSource, options: SuiteOptions = {}): Promise<SuiteReport> {
    return runSuite(this.#connection, suite, options);
  }

  /** Returns a stored suite's figures and whole results, as far as it has come. */
  suiteReport(suiteId: string, { signal }: CallOptions = {}): Promise<SuiteReport> {
    return suiteReport(this.#connection, suiteId, signal);
  }

  /** Returns the paired differences between two suites, or two variants, and the samples that flipped. */
  compare(
    baselineSuiteId: string,
    suiteId: string,
    { signal, ...variants }: CallOptions & { baselineVariant?: string; variant?: string } = {},
  ): Promise<CompareSuitesResponse> {
    return this.#connection.call(this.suites.compareSuites, { baselineSuiteId, suiteId, ...variants }, signal);
  }

  /** Fits messages in any wire format to a budget. Give the whole original list each time, and the last `state`. */
  fit<ChatMessage extends object, Definition extends object = object>(
    messages: readonly ChatMessage[],
    budget: number,
    options: FitOptions<Definition> = {},
  ): Promise<FittedWithTools<ChatMessage, Definition>> {
    return fit(this.#connection, messages, budget, options);
  }

  /** Returns the result for a call of `peekTool`, by the model that was sent `fitted`. */
  async answerPeek(
    fitted: FittedWithTools<object, object>,
    args: unknown,
    { signal }: CallOptions = {},
  ): Promise<string> {
    const request = { history: fitted.history, arguments: argumentsJson(args) };
    return (await this.#connection.call(this.service.answerPeek, request, signal)).text;
  }

  /** Starts a loop that you drive. Its run is made at the first call that needs the server. */
  record<ChatMessage extends object = object, Definition extends object = object>(
    budget: number,
    options: RecordOptions<Definition> = {},
  ): RecordedLoop<ChatMessage, Definition> {
    return new RecordedLoop(this.#connection, budget, options);
  }

  /** Chooses the lines that matter. */
  distill(
    text: string | Uint8Array,
    options: CallOptions & Fields<Omit<DistillRequestJson, "text" | "data" | "handle">> = {},
  ): Promise<DistillResponse> {
    return distill(this.#connection, text, options);
  }

  /** Returns all that is kept under a handle, or a part of it. */
  async peek(
    handle: string,
    { signal, ...part }: CallOptions & Fields<Omit<PeekRequestJson, "handle" | "pageSize" | "pageToken" | "raw">> = {},
  ): Promise<string> {
    return this.#connection.peek(decode(PeekRequestSchema, { ...part, handle }), signal);
  }

  /** Cuts texts, or their lengths, into pages. `String.length` counts in LengthUnit.UTF16; the default is code points. */
  async cutPages(
    items: readonly string[] | readonly number[],
    budget: number,
    { signal, ...measure }: CallOptions & { unit?: LengthUnit | LengthUnitJson; tokenizer?: string } = {},
  ): Promise<Page[]> {
    const request = decode(CutPagesRequestSchema, {
      [typeof items[0] === "number" ? "lengths" : "items"]: items,
      budget,
      ...measure,
    });
    return (await this.#connection.call(this.service.cutPages, request, signal)).pages;
  }

  /** Counts each text's tokens, by default as o200k_base does. */
  async countTokens(
    texts: readonly string[],
    { tokenizer, signal }: CallOptions & { tokenizer?: string } = {},
  ): Promise<number[]> {
    return (
      await this.#connection.call(
        this.service.countTokens,
        decode(CountTokensRequestSchema, { texts, tokenizer }),
        signal,
      )
    ).counts;
  }
}
