// Calls that wait out a restart of the server, and texts fetched whole.

import { setTimeout as sleep } from "node:timers/promises";
import { type DescMessage, fromJsonString, type MessageShape } from "@bufbuild/protobuf";
import { Code, hasCode, unreachable } from "./errors.js";
import type { PeekRequest } from "./gen/lineval/v1/distill_pb.js";
import { EvalService } from "./gen/lineval/v1/eval_service_pb.js";
import { type ContextItem, type Prompt, PromptSchema, Tier } from "./gen/lineval/v1/prompt_pb.js";
import type { Run, Step } from "./gen/lineval/v1/run_pb.js";
import { SuiteService } from "./gen/lineval/v1/suite_service_pb.js";
import type { CallOptions, Stub, Transport } from "./transport.js";

const largestPage = 1_000_000;
const connectMs = 10_000;

type Unary<Request, Reply> = (request: Request, options?: CallOptions) => Promise<Reply>;

/** A time during which the server is away. */
export class Outage {
  #since?: number;

  constructor(readonly patienceMs: number) {}

  end(): void {
    this.#since = undefined;
  }

  /** Pauses before the next try. It throws an error that waiting can't mend, or once patience has run out. */
  async waitOut(error: unknown): Promise<void> {
    this.#since ??= performance.now();
    if (!hasCode(error, Code.UNAVAILABLE) || performance.now() - this.#since >= this.patienceMs) throw error;
    await sleep(100);
  }
}

export class Connection {
  readonly stub: Stub<typeof EvalService>;
  readonly suites: Stub<typeof SuiteService>;
  #reached = false;

  constructor(
    readonly transport: Transport,
    readonly patienceMs: number,
  ) {
    this.stub = transport.stub(EvalService);
    this.suites = transport.stub(SuiteService);
  }

  /** Tells a server that was never there, which is an error at once, from one that goes away. */
  async reach(signal?: AbortSignal): Promise<void> {
    if (this.#reached) return;
    try {
      await this.transport.send("/grpc.health.v1.Health/Check", Buffer.of(), signal, {
        deadline: Date.now() + connectMs,
      });
    } catch (error) {
      if (hasCode(error, Code.DEADLINE_EXCEEDED)) throw unreachable(this.transport.address, "no answer");
      if (signal?.aborted || hasCode(error, Code.UNAVAILABLE)) throw error;
    }
    this.#reached = true;
  }

  /** Makes a call that is safe to repeat, across a restart of the server. */
  async call<Request, Reply>(
    rpc: Unary<Request, Reply>,
    request: NoInfer<Request>,
    signal?: AbortSignal,
  ): Promise<Reply> {
    await this.reach(signal);
    for (const outage = new Outage(this.patienceMs); ;) {
      const began = performance.now();
      try {
        return await rpc(request, { signal });
      } catch (error) {
        // A call that lasted longer than connecting can was served, so this outage is a new one.
        if (performance.now() - began > 2.5 * connectMs) outage.end();
        await outage.waitOut(error);
      }
    }
  }

  async *pages<Request extends { pageToken?: string }, Reply extends { nextPageToken: string }>(
    rpc: Unary<Request, Reply>,
    request: NoInfer<Request>,
    signal?: AbortSignal,
  ): AsyncGenerator<Reply, void> {
    do {
      const page = await this.call(rpc, request, signal);
      yield page;
      request.pageToken = page.nextPageToken;
    } while (request.pageToken);
  }

  async peek(request: PeekRequest | { handle: string }, signal?: AbortSignal): Promise<string> {
    let text = "";
    for await (const page of this.pages(this.stub.peek, { ...request, raw: true, pageSize: largestPage }, signal)) {
      text += Buffer.from(page.data).toString();
    }
    return text;
  }

  async message<Desc extends DescMessage>(
    schema: Desc,
    handle: string,
    signal?: AbortSignal,
  ): Promise<MessageShape<Desc>> {
    return fromJsonString(schema, await this.peek({ handle }, signal), { ignoreUnknownFields: true });
  }

  async wholePrompt(prompt: Prompt | undefined, signal?: AbortSignal): Promise<Prompt | undefined> {
    return prompt?.truncated ? this.message(PromptSchema, prompt.handle, signal) : prompt;
  }

  async fillRun(run: Run, signal?: AbortSignal): Promise<Run> {
    if (run.pending) run.pending = await this.wholePrompt(run.pending, signal);
    if (run.truncated) run.output = await this.peek({ handle: run.outputHandle }, signal);
    run.truncated = false;
    return run;
  }

  async fillStep(step: Step, signal?: AbortSignal): Promise<Step> {
    if (!step.truncated) return step;
    for (const name of ["output", "feedback", "reasoning"] as const) {
      const handle = step[`${name}Handle`];
      if (handle) step[name] = await this.peek({ handle }, signal);
    }
    for (const call of step.toolCalls) {
      if (call.argumentsHandle) call.arguments = await this.peek({ handle: call.argumentsHandle }, signal);
      if (call.result?.textHandle) call.result.text = await this.peek({ handle: call.result.textHandle }, signal);
    }
    step.truncated = false;
    return step;
  }

  async fillItem(item: ContextItem, signal?: AbortSignal): Promise<ContextItem> {
    if (!item.truncated) return item;
    item.rawData = await this.peek({ handle: item.handle }, signal);
    return item.tier === Tier.RAW ? { ...item, data: item.rawData, truncated: false } : item;
  }
}
