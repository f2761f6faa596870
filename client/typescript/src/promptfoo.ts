// A promptfoo provider. Its types are written out, so that this package needn't depend on promptfoo.

import { resolve } from "node:path";
import { Client, type Spec } from "./client.js";
import { decode } from "./decode.js";
import { invalid } from "./errors.js";
import { type Run, RunState, StopReason } from "./gen/lineval/v1/run_pb.js";
import { type RunSpec, RunSpecSchema } from "./gen/lineval/v1/spec_pb.js";
import type { ServerOptions } from "./server.js";
import { loadSpec } from "./specfile.js";

export interface ProviderConfig {
  /** The spec, or its file's path. The prompt is its `input`, and the test's vars join its `vars`. */
  spec?: Spec | string;
  /** The address of a server, whose token is in LINEVAL_TOKEN, or the options of a private one. */
  server?: string | ServerOptions;
  /** The folder of promptfoo's config file, which promptfoo sets. */
  basePath?: string;
}

export interface ProviderResponse {
  output?: string;
  error?: string;
  tokenUsage?: {
    prompt: number;
    completion: number;
    total: number;
    numRequests: number;
    completionDetails: { cacheReadInputTokens: number };
  };
  cost?: number;
  metadata?: { runId: string; steps: number; stopReason: string; stopDetail: string };
}

/** Runs a spec for each test. */
export class Provider {
  readonly config: ProviderConfig;
  readonly #id: string;
  #spec?: Promise<RunSpec>;
  #client?: Promise<Client>;

  constructor({ id = "lineval", config = {} }: { id?: string; config?: ProviderConfig } = {}) {
    this.#id = id;
    this.config = config;
  }

  id(): string {
    return this.#id;
  }

  async callApi(
    prompt: string,
    context: { vars?: Record<string, unknown> } = {},
    { abortSignal }: { abortSignal?: AbortSignal } = {},
  ): Promise<ProviderResponse> {
    try {
      const spec = await (this.#spec ??= this.#readSpec());
      const client = await (this.#client ??= this.#connect());
      const given = Object.entries(context.vars ?? {}).map(([name, value]) => [name, asText(value)] as const);
      const vars = { ...spec.vars, ...Object.fromEntries(given) };
      return report(await client.run({ ...spec, vars }, { input: prompt, signal: abortSignal }));
    } catch (error) {
      abortSignal?.throwIfAborted();
      return { error: (error as Error).message };
    }
  }

  /** promptfoo calls this when an eval ends. */
  async cleanup(): Promise<void> {
    const client = this.#client;
    this.#client = this.#spec = undefined;
    await (await client?.catch(() => undefined))?.close();
  }

  async #readSpec(): Promise<RunSpec> {
    const { spec: given } = this.config;
    if (!given) throw invalid("config.spec", "is required: a spec, or the path of a spec file");
    const spec =
      typeof given === "string" ? await loadSpec(this.#path(given)) : decode(RunSpecSchema, given, "config.spec");
    for (const name of ["eval", "feedback"] as const) {
      if (spec[name]?.kind.case !== "client") continue;
      throw invalid(`config.spec.${name}`, "can't be `client` in promptfoo, where nothing would answer");
    }
    return spec;
  }

  async #connect(): Promise<Client> {
    const { server = {} } = this.config;
    if (typeof server === "string") return new Client(server);
    const { database, config } = server;
    return Client.start({
      ...server,
      database: database && this.#path(database),
      config: config && this.#path(config),
    });
  }

  #path(path: string): string {
    return resolve(this.config.basePath ?? "", path.replace(/^file:\/\//, ""));
  }
}

function asText(value: unknown): string {
  return typeof value === "string" ? value.toWellFormed() : (JSON.stringify(value) ?? "");
}

function report(run: Run): ProviderResponse {
  const [prompt, completion] = [Number(run.usage?.inputTokens ?? 0), Number(run.usage?.outputTokens ?? 0)];
  const failure = `lineval run ${run.id} didn't finish: ${run.error || "it was cancelled"}`;
  return {
    ...(run.state === RunState.FINISHED ? { output: run.output } : { error: failure }),
    tokenUsage: {
      prompt,
      completion,
      total: prompt + completion,
      numRequests: run.usage?.modelCalls ?? 0,
      completionDetails: { cacheReadInputTokens: Number(run.usage?.cachedInputTokens ?? 0) },
    },
    cost: run.usage?.costUsd,
    metadata: {
      runId: run.id,
      steps: run.stepCount,
      stopReason: StopReason[run.stopReason],
      stopDetail: run.stopDetail,
    },
  };
}
