// Offers local functions as tools.

import { create, isMessage } from "@bufbuild/protobuf";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { decode } from "./decode.js";
import { type ToolCall, type ToolResult, ToolResultSchema } from "./gen/lineval/v1/call_pb.js";
import type { RunSpec } from "./gen/lineval/v1/spec_pb.js";
import { ToolSchema } from "./gen/lineval/v1/tool_pb.js";

/** What this needs of a Standard Schema that can give its JSON Schema, as Zod's and ArkType's do. */
export interface StandardSchema<Args> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Validated<Args> | Promise<Validated<Args>>;
    readonly jsonSchema: { readonly input: (options: { target: "draft-2020-12" }) => Record<string, unknown> };
  };
}

type Validated<Args> =
  { readonly value: Args; readonly issues?: undefined } | { readonly issues: readonly { readonly message: string }[] };

/** A function that the eval may call. What it throws is a result too, which the model reads. */
export interface LocalTool<Args = never> {
  description?: string;
  /** A Standard Schema, or a JSON Schema. Default: any object. */
  parameters?: StandardSchema<Args> | (Readonly<Record<string, unknown>> & { "~standard"?: undefined });
  /** Returns a string, a ToolResult or any JSON value. */
  run: (args: Args) => unknown;
}

/** Tools by name. A bare function takes its description and schema from the spec's `client` tool of that name. */
export type LocalTools = Readonly<Record<string, AnyTool | AnyTool["run"]>>;

type AnyTool = Omit<LocalTool<unknown>, "run"> & Pick<LocalTool, "run">;

/** Gives `run` the type of the schema's values. */
export function tool<Args>(definition: LocalTool<Args>): LocalTool<Args> {
  return definition;
}

// The server would cut a result anyway, and refuses a very large request.
const maxCharacters = 8 << 20;

export function toolNamed(tools: LocalTools, name: string): AnyTool | undefined {
  const found = Object.hasOwn(tools, name) ? tools[name] : undefined;
  return typeof found === "function" ? { run: found } : found;
}

/** Adds each tool that the spec doesn't declare itself. */
export function declareTools(spec: RunSpec, tools: LocalTools): void {
  for (const name of Object.keys(tools)) {
    if (spec.tools.some((declared) => declared.name === name && declared.kind.case === "client")) continue;
    const { description, parameters: schema } = toolNamed(tools, name) ?? {};
    const parameters = schema?.["~standard"]?.jsonSchema.input({ target: "draft-2020-12" }) ?? schema;
    spec.tools.push(decode(ToolSchema, { name, description, parameters, client: null }, `tools.${name}`));
  }
}

export async function answerCall({ parameters, run }: AnyTool, call: ToolCall): Promise<ToolResult> {
  const began = performance.now();
  let result = create(ToolResultSchema);
  try {
    const args: unknown = JSON.parse(call.arguments.trim() || "{}");
    const checked = (await parameters?.["~standard"]?.validate(args)) ?? { value: args };
    if (checked.issues) throw new Error(checked.issues.map(({ message }) => message).join("; "));
    const value = await run(checked.value as never);
    if (isMessage(value, ToolResultSchema)) result = value;
    else result.text = typeof value === "string" ? value : (JSON.stringify(value) ?? "");
  } catch (error) {
    result.text = `Error: ${error instanceof Error ? error.message : String(error)}`;
    result.isError = true;
  }
  const text = result.text.slice(0, maxCharacters).toWellFormed();
  return { ...result, text, callId: call.id, duration: durationFromMs(Math.round(performance.now() - began)) };
}
