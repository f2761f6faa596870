// Fits a list of messages to a budget. The server does the work.

import type { Connection } from "./connection.js";
import { decode, type Fields } from "./decode.js";
import { type CompressRequest, CompressRequestSchema } from "./gen/lineval/v1/compress_pb.js";
import type { ContextStrategy, ContextStrategyJson } from "./gen/lineval/v1/context_pb.js";
import type { ContextItem } from "./gen/lineval/v1/prompt_pb.js";
import type { Usage } from "./gen/lineval/v1/run_pb.js";
import { asList, encodeEach, type Format, parseJson, restoreMedia, withBudget, withPeekTool } from "./messages.js";
import type { CallOptions } from "./transport.js";

export interface FitOptions<Definition = object> extends CallOptions {
  /** The last call's `state`. It keeps the prefix stable, so that providers' caches hit. */
  state?: Uint8Array;
  /** Taken off the budget, as for the reply. */
  reservedTokens?: number;
  /** The strategy and the tokenizer. Default: distance and o200k_base. */
  context?: ContextStrategy | Fields<ContextStrategyJson>;
  /** Their definitions, in the messages' format. They are counted. */
  tools?: readonly Definition[];
  /** Anthropic's `system` or Responses' `instructions`. It is counted. */
  system?: string | readonly { text: string }[];
  /** Default: the one that the messages or the tools show, else "openai". */
  format?: Format;
  dropReasoning?: boolean;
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
  /** For each message, the index of the one that it comes from, or -1 for a digest of its own. */
  sourceIndexes: number[];
  /** Each text that isn't shown whole, with its handle for `peek`. */
  items: ContextItem[];
  usage?: Usage;
  warnings: string[];
}

/** A fitted chat, with what its tools need. */
export interface FittedWithTools<ChatMessage, Definition> extends Fitted<ChatMessage> {
  /** Those that were given, and with `allowPeek` the peek tool. */
  tools: Definition[];
  /** What `answerPeek` reads from. */
  history: CompressRequest;
}

export async function fit<ChatMessage extends object, Definition extends object>(
  connection: Connection,
  given: readonly ChatMessage[],
  budget: number,
  { signal, tools = [], system, ...options }: FitOptions<Definition>,
): Promise<FittedWithTools<ChatMessage, Definition>> {
  const encoded = encodeEach(given);
  const text = typeof system === "string" ? system : system?.map((block) => block.text).join("\n\n");
  const request = decode(CompressRequestSchema, { ...options, tools, system: text });
  request.context = withBudget(request.context, budget);
  request.messagesJson = asList(encoded);
  request.mediaRefs = true;
  const reply = await connection.call(connection.stub.compress, request, signal);
  const { state, compacted, sourceIndexes, items, usage, warnings } = reply;
  const shown = parseJson(reply.messagesJson) as ChatMessage[];
  restoreMedia(shown, reply.mediaRefs, (i) => encoded[sourceIndexes[i] ?? -1]);
  const messages = shown.map((message, i) => {
    const source = sourceIndexes[i] ?? -1;
    return JSON.stringify(message) === encoded[source] ? (given[source] ?? message) : message;
  });
  const fitted = {
    messages,
    tools: withPeekTool(tools, reply.peekToolJson),
    tokenCount: reply.prompt?.tokenCount ?? 0,
    state,
    compacted,
    sourceIndexes,
    items,
    usage,
    warnings,
  };
  return { ...fitted, history: { ...request, state } };
}
