// Fits chats and texts to budgets. The server does the work.

import { isDeepStrictEqual } from "node:util";
import type { Connection } from "./connection.js";
import { decode, type Fields, isObject } from "./decode.js";
import { invalid } from "./errors.js";
import { CompressRequestSchema } from "./gen/lineval/v1/compress_pb.js";
import { type ContextStrategy, type ContextStrategyJson, ContextStrategySchema } from "./gen/lineval/v1/context_pb.js";
import { DistillRequestSchema, type DistillResponse } from "./gen/lineval/v1/distill_pb.js";
import type { ContextItem } from "./gen/lineval/v1/prompt_pb.js";
import type { Usage } from "./gen/lineval/v1/run_pb.js";
import type { CallOptions } from "./transport.js";

// A request holds 64 MiB, so a larger text goes up in pieces.
const pieceBytes = 32 << 20;
// A marker has no original to take its order of keys from.
const markerKeys = { role: null, content: null };

export interface FitOptions extends CallOptions {
  /** The last call's `state`. It keeps the prefix stable, so that providers' caches hit. */
  state?: Uint8Array;
  /** Taken off the budget, as for tool schemas or the reply. */
  reservedTokens?: number;
  /** The strategy and the tokenizer. Default: distance and o200k_base. */
  context?: ContextStrategy | Fields<ContextStrategyJson>;
}

/** A chat within its budget. */
export interface Fitted<ChatMessage> {
  /** Ready to send. A message that is shown whole is the object that was given. */
  messages: ChatMessage[];
  /** Pass it to the next call, with the same original messages and the new ones. */
  state: Uint8Array;
  tokenCount: number;
  /** The layout was chosen afresh, so the prefix may have changed. */
  compacted: boolean;
  /** For each message, the index of the one that it comes from, or -1 for a marker. */
  sourceIndexes: number[];
  /** Each text that isn't shown whole, with its handle for `peek`. */
  items: ContextItem[];
  usage?: Usage;
  warnings: string[];
}

export async function fit<ChatMessage extends object>(
  connection: Connection,
  messages: readonly ChatMessage[],
  budget: number,
  { signal, ...options }: FitOptions,
): Promise<Fitted<ChatMessage>> {
  const request = decode(CompressRequestSchema, { ...options, messages });
  const { tokenBudget } = decode(ContextStrategySchema, { tokenBudget: budget }, "context");
  if (tokenBudget < 1) throw invalid("context.token_budget", "must be at least 1");
  request.context = { ...decode(ContextStrategySchema, request.context ?? null), tokenBudget };
  const reply = await connection.call(connection.stub.compress, request, signal);
  const { state, compacted, sourceIndexes, items, usage, warnings } = reply;
  const fitted = reply.messages.map((message, i) => {
    const source = sourceIndexes[i] ?? -1;
    const whole = isDeepStrictEqual(message, request.messages[source]);
    return (whole ? messages[source] : inOrderOf(messages[source] ?? markerKeys, message)) as ChatMessage;
  });
  return {
    messages: fitted,
    tokenCount: reply.prompt?.tokenCount ?? 0,
    state,
    compacted,
    sourceIndexes,
    items,
    usage,
    warnings,
  };
}

/** Brings back the order of keys, which a Struct loses. */
function inOrderOf(original: unknown, value: unknown): unknown {
  if (Array.isArray(original) && Array.isArray(value))
    return value.map((element, i) => inOrderOf(original[i], element));
  if (!isObject(original) || !isObject(value)) return value;
  const keys = Object.keys({ ...original, ...value }).filter((key) => Object.hasOwn(value, key));
  return Object.fromEntries(keys.map((key) => [key, inOrderOf(original[key], value[key])]));
}

export async function distill(
  connection: Connection,
  text: string | Uint8Array,
  { signal, ...fields }: CallOptions,
): Promise<DistillResponse> {
  const request = decode(DistillRequestSchema, fields);
  const data = Buffer.from(text);
  request.source = { case: "data", value: data };
  for (let offset = 0, handle = ""; data.length > pieceBytes && offset < data.length; offset += pieceBytes) {
    const piece = { handle, offset: BigInt(offset), data: data.subarray(offset, offset + pieceBytes) };
    ({ handle } = await connection.call(connection.stub.appendCapture, piece, signal));
    request.source = { case: "handle", value: handle };
  }
  return connection.call(connection.stub.distill, request, signal);
}
