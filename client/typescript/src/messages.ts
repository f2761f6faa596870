// Sends message lists as JSON, for `fit` and for recorded loops.

import { decode } from "./decode.js";
import { invalid } from "./errors.js";
import type { MediaRef } from "./gen/lineval/v1/compress_pb.js";
import { type ContextStrategy, ContextStrategySchema } from "./gen/lineval/v1/context_pb.js";

/** The name of the tool by which a model reads what its prompt hides. */
export const peekTool = "lineval_peek";

export type Format = "openai" | "responses" | "anthropic";

type Tree = Record<string, unknown>;

export const parseJson = (json: Uint8Array): unknown => JSON.parse(Buffer.from(json).toString());

export const asList = (encoded: readonly string[]): Uint8Array => Buffer.from(`[${encoded.join()}]`);

/** OpenAI gives a call's arguments as JSON, and Anthropic as an object. */
export const argumentsJson = (args: unknown): string => (typeof args === "string" ? args : JSON.stringify(args));

/** Writes each message's JSON. An error names the message, counting from `first`. */
export function encodeEach(messages: readonly object[], first = 0): string[] {
  return messages.map((message, i) => {
    try {
      return JSON.stringify(message);
    } catch (error) {
      throw invalid(`messages[${first + i}]`, (error as Error).message);
    }
  });
}

export function withBudget(strategy: ContextStrategy | undefined, budget: number): ContextStrategy {
  const { tokenBudget } = decode(ContextStrategySchema, { tokenBudget: budget }, "context");
  if (tokenBudget < 1) throw invalid("context.token_budget", "must be at least 1");
  return { ...decode(ContextStrategySchema, strategy ?? null), tokenBudget };
}

/** Copies back the data that the server left out of its reply. */
export function restoreMedia(
  messages: readonly unknown[],
  refs: readonly MediaRef[],
  originalOf: (message: number) => string | undefined,
): void {
  for (const { message, path } of refs) {
    const holder = (root: unknown) => path.slice(0, -1).reduce((tree, key) => tree[key] as Tree, root as Tree);
    const key = path.at(-1) ?? "";
    holder(messages[message])[key] = holder(JSON.parse(originalOf(message) ?? "{}"))[key];
  }
}

export function withPeekTool<Definition>(tools: readonly Definition[], definition: Uint8Array): Definition[] {
  return definition.length ? [...tools, parseJson(definition) as Definition] : [...tools];
}
