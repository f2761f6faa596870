/** Client for lineval, which runs multi-step LLM evals within a token budget. */

export { toJson } from "@bufbuild/protobuf";
export { Client } from "./client.js";
export type { ClientOptions, ForkOptions, ResumeOptions, RunOptions, Spec, StepsOptions } from "./client.js";
export { type Fields, parse } from "./decode.js";
export { Code, LinevalError } from "./errors.js";
export type { FitOptions, Fitted, FittedWithTools } from "./fit.js";
export { peekTool } from "./messages.js";
export { type FittedRequest, RecordedLoop, type RecordOptions } from "./recorded.js";
export type { Answer, DriveOptions, LocalFunction, WatchEvent } from "./runs.js";
export type { ServerOptions } from "./server.js";
export { loadSpec, loadSuite } from "./specfile.js";
export type { LocalScorer, SuiteOptions, SuiteReport, SuiteSource } from "./suites.js";
export { type LocalTool, type LocalTools, type StandardSchema, tool } from "./tools.js";
export type { CallOptions, Stub } from "./transport.js";

export * from "./gen/lineval/v1/call_pb.js";
export * from "./gen/lineval/v1/compress_pb.js";
export * from "./gen/lineval/v1/context_pb.js";
export * from "./gen/lineval/v1/distill_pb.js";
export * from "./gen/lineval/v1/eval_pb.js";
export * from "./gen/lineval/v1/eval_service_pb.js";
export * from "./gen/lineval/v1/paging_pb.js";
export * from "./gen/lineval/v1/predicate_pb.js";
export * from "./gen/lineval/v1/prompt_pb.js";
export * from "./gen/lineval/v1/record_pb.js";
export * from "./gen/lineval/v1/run_pb.js";
export * from "./gen/lineval/v1/run_requests_pb.js";
export * from "./gen/lineval/v1/spec_pb.js";
export * from "./gen/lineval/v1/suite_pb.js";
export * from "./gen/lineval/v1/suite_service_pb.js";
export * from "./gen/lineval/v1/view_service_pb.js";
export * from "./gen/lineval/v1/tool_pb.js";
