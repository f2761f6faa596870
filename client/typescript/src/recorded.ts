// A loop that its caller drives, fitted and recorded by the server.

import { create } from "@bufbuild/protobuf";
import type { Connection } from "./connection.js";
import { decode, type Fields } from "./decode.js";
import { type ContextStrategy, type ContextStrategyJson, DistanceContextSchema } from "./gen/lineval/v1/context_pb.js";
import { type RecordRequest, RecordRequestSchema, type RecordResponse } from "./gen/lineval/v1/record_pb.js";
import type { Run } from "./gen/lineval/v1/run_pb.js";
import {
  argumentsJson,
  asList,
  encodeEach,
  type Format,
  parseJson,
  restoreMedia,
  withBudget,
  withPeekTool,
} from "./messages.js";
import { newRunId, runOf } from "./runs.js";
import type { CallOptions } from "./transport.js";

export interface RecordOptions<Definition> {
  /** Their definitions, in the messages' format. */
  tools?: readonly Definition[];
  /** Anthropic's `system` or Responses' `instructions`. It is counted and recorded. */
  system?: unknown;
  /** Default: the one that the tools or the first messages show, else "openai". */
  format?: Format;
  /** Default: distance with recall, and with peek if there are tools. */
  context?: ContextStrategy | Fields<ContextStrategyJson>;
  /** For the price of each reply, in the server's configuration. */
  model?: string;
  labels?: Record<string, string>;
  /** Default: a new one. With the id of an earlier loop, add its messages again to go on with it. */
  runId?: string;
  dropReasoning?: boolean;
}

/** What to send to the model. */
export interface FittedRequest<ChatMessage, Definition> {
  /** A message that is shown whole is the object that was added. */
  messages: ChatMessage[];
  /** Those that were given, and the peek tool. */
  tools: Definition[];
  tokenCount: number;
  /** The prefix has changed since the last request. */
  compacted: boolean;
  warnings: string[];
}

const encode = (value: unknown) => Buffer.from(value == null ? "" : JSON.stringify(value));

/** Fits the messages of your own loop, answers its model's peeks, and records it. It sends each message once. */
export class RecordedLoop<ChatMessage extends object = object, Definition extends object = object> {
  readonly runId: string;
  readonly #connection: Connection;
  readonly #tools: readonly Definition[];
  readonly #messages: ChatMessage[] = [];
  readonly #encoded: string[] = [];
  /** What the server doesn't have yet, but for the messages. */
  #next: RecordRequest;
  /** Calls go one at a time, so that several peeks can be awaited together. */
  #last: Promise<unknown> = Promise.resolve();

  /** @internal Use `Client.record`. */
  constructor(connection: Connection, budget: number, { tools = [], system, ...fields }: RecordOptions<Definition>) {
    const request = decode(RecordRequestSchema, fields);
    const context = withBudget(request.context, budget);
    if (context.kind.case === undefined) {
      const value = create(DistanceContextSchema, { recall: true, allowPeek: tools.length > 0 });
      context.kind = { case: "distance", value };
    }
    this.runId = request.runId || newRunId();
    this.#connection = connection;
    this.#tools = [...tools];
    this.#next = { ...request, context, runId: this.runId, systemJson: encode(system), toolsJson: encode(tools) };
  }

  /** Appends messages to the history. */
  add(...messages: ChatMessage[]): void {
    this.#encoded.push(...encodeEach(messages, this.#messages.length));
    this.#messages.push(...messages);
  }

  /** Appends the model's reply, with the `usage` object that came with it. */
  addReply(usage: unknown, ...messages: ChatMessage[]): void {
    this.add(...messages);
    if (this.#next.usageJson.length === 0) this.#next.usageJson = encode(usage);
  }

  /** Returns the next request, within the budget. */
  async fit({ signal }: CallOptions = {}): Promise<FittedRequest<ChatMessage, Definition>> {
    const reply = await this.#send({ case: "fit", value: true }, signal);
    const messages = reply.messages.map(({ source, json }) => (json.length ? parseJson(json) : this.#messages[source]));
    restoreMedia(messages, reply.mediaRefs, (i) => this.#encoded[reply.messages[i]?.source ?? -1]);
    const tools = withPeekTool(this.#tools, reply.peekToolJson);
    const { tokenCount, compacted, warnings } = reply;
    return { messages: messages as ChatMessage[], tools, tokenCount, compacted, warnings };
  }

  /** Returns the result for a call of `peekTool`, given its arguments as JSON or as an object. */
  async peek(args: string | object, { signal }: CallOptions = {}): Promise<string> {
    return (await this.#send({ case: "peek", value: argumentsJson(args) }, signal)).peek?.text ?? "";
  }

  /** Stores the last messages, and returns the run without its output. */
  async finish({ signal }: CallOptions = {}): Promise<Run> {
    return runOf(await this.#send({ case: "finish", value: true }, signal));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (this.#messages.length > 0) await this.finish();
  }

  #send(action: RecordRequest["action"], signal?: AbortSignal): Promise<RecordResponse> {
    const sending = this.#last.then(async () => {
      const { runId, after, model, dropReasoning } = this.#next;
      const sent = this.#encoded.length;
      const request = { ...this.#next, action, messagesJson: asList(this.#encoded.slice(after)) };
      const reply = await this.#connection.call(this.#connection.stub.record, request, signal);
      this.#next = create(RecordRequestSchema, { runId, after: sent, model, dropReasoning });
      return reply;
    });
    this.#last = sending.catch(() => undefined);
    return sending;
  }
}
