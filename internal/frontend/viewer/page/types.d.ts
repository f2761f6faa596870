// The parts of lineval.v1 that the page reads, as protobuf's JSON has them: a
// field at its default is absent, and a 64-bit or infinite number is a string.
type Wide = number | string;
type Labels = Record<string, string>;

interface Usage { inputTokens?: Wide; outputTokens?: Wide; cachedInputTokens?: Wide; cacheWriteTokens?: Wide; modelCalls?: number; costUsd?: number }
interface Run {
  id: string; state: string; output?: string; stepCount?: number; stopReason?: string; stopDetail?: string; error?: string;
  usage?: Usage; createTime?: string; labels?: Labels; parentRunId?: string; warnings?: string[]; recorded?: boolean;
  savings?: { fitted?: Usage; whole?: Usage; observed?: boolean };
}
interface Strategy { tokenBudget?: number; tokenizer?: string }
interface RunSummary { run: Run; title?: string; conversation?: boolean; model?: string; context?: Strategy; feedbackPrompts?: boolean }
interface Media { mimeType?: string; data?: string; url?: string }
interface ToolCall {
  id?: string; name?: string; arguments?: string; argumentsHandle?: string;
  result?: { text?: string; isError?: boolean; media?: Media[]; duration?: string; textHandle?: string };
}
interface Step {
  number: number; opening?: string; reasoning?: string; output?: string; feedback?: string; toolCalls?: ToolCall[];
  promptTokens?: number; compacted?: boolean; usage?: Usage; warnings?: string[]; exitCode?: number; duration?: string; format?: string;
  truncated?: boolean; outputHandle?: string; feedbackHandle?: string; reasoningHandle?: string; judgements?: { verdict?: boolean; reply?: string }[];
}
interface ChatMessage { role: string; content?: string; toolCalls?: ToolCall[]; isError?: boolean; media?: Media[] }
interface Prompt {
  step: number; tokenCount?: number; messages?: ChatMessage[]; truncated?: boolean; handle?: string;
  tools?: { name?: string; description?: string; parameters?: string }[];
}
interface Item { step: number; role: string; tier: string; tokenCount?: number; pinned?: boolean; id?: number; callId?: string; tool?: string }
interface Replayed { repeatedMessages?: number; changes?: Item[]; prompt?: Prompt }
interface TextMatch { step?: number; part: string; tool?: string; excerpt?: string }
interface Found { matches?: TextMatch[]; matchCount?: number; shown?: { first: number; last: number }[]; lastStep?: number }

interface Suite {
  id: string; state: string; sampleCount?: number; error?: string; createTime?: string; endTime?: string; labels?: Labels;
  progress?: { total?: number; done?: number; failed?: number; usage?: Usage };
}
interface Estimate { mean?: number; low?: Wide; high?: Wide; count?: number }
interface Figure { reduce?: string; groupBy?: string; group?: string; value?: Estimate; difference?: Estimate }
interface VariantResult {
  name: string; runs?: number; failed?: number; noAnswer?: number; steps?: Wide; promptTokens?: Wide; usage?: Usage;
  stopReasons?: Record<string, number>; scores?: (Figure & { scorer: string; unscored?: number; figures?: Figure[] })[];
}
interface Scorer { name: string; passAt?: number }
interface SuiteReply {
  suite: Suite;
  spec: {
    run?: { context?: Strategy }; epochs?: number; scorers?: Scorer[]; failedRuns?: string;
    variants: { name: string; overrides?: { context?: Strategy }; clear?: string[] }[];
  };
  result: { variants: VariantResult[] };
}
interface SampleScore { scorer: string; value?: number; passed?: boolean; detail?: string; error?: string }
interface SampleResult {
  sampleId: string; variant: string; epoch: number; runId?: string; state: string; stopReason?: string; error?: string;
  scores?: SampleScore[]; input?: string; target?: string; answer?: string; steps?: number; usage?: Usage;
}
interface Comparison { baselineVariant: string; variant: string; scorer: string; reduce: string; difference?: Estimate }

/** Each RPC's request and reply. A stream's reply is the list of its messages. */
interface Rpcs {
  SearchRuns: [{ query?: string; labels?: Labels; state?: string; conversations?: boolean; outsideSuites?: boolean; pageToken?: string; pageSize?: number }, { runs?: RunSummary[]; nextPageToken?: string }];
  GetRunSummary: [{ runId: string }, { summary: RunSummary }];
  GetRun: [{ runId: string }, { spec?: object; specHandle?: string }];
  ListSteps: [{ runId: string; afterStep: number; pageSize: number }, { steps?: Step[] }];
  GetPrompt: [{ runId: string; step: number; role: string; itemsAfterStep: number }, { prompt: Prompt }];
  GetPromptSizes: [{ runIds: string[] }, { runs?: { tokens?: number[] }[] }];
  ReplayPrompts: [{ runId: string; afterStep: number; lastStep: number; tiersOnly?: boolean }, Replayed[]];
  FindText: [{ runId: string; text: string }, Found];
  Peek: [{ handle: string; pageSize: number; pageToken?: string }, { text?: string; nextPageToken?: string }];
  ListSuites: [{ pageSize: number; pageToken?: string; labels?: Labels }, { suites?: Suite[]; nextPageToken?: string }];
  GetSuite: [{ suiteId: string }, SuiteReply];
  CompareSuites: [{ suiteId: string; variant: string; baselineSuiteId: string; baselineVariant: string }, { comparisons?: Comparison[] }];
  SearchSamples: [{ suiteId: string; query?: string; filter?: string; scorer?: string; sampleId?: string; skip?: number; pageSize?: number }, { samples?: { results: SampleResult[] }[]; total?: number }];
}

/** What viewer.go puts in the page. */
interface PageData {
  showCommand?: string;
  file?: { suite?: SuiteReply; comparisons?: Comparison[]; runs: { id: string; result?: SampleResult; sizes?: number[] }[] };
}

/** The address after "#". */
type Route = Record<string, string | undefined>;
/** A piece of a page. It is built again only when its key changes, so that what the reader has opened stays open. */
interface Part { key: unknown[]; build: () => HTMLElement }
/** `target` is the id of what a link to this view should bring on screen. `grows` keeps a reader at its end. */
interface View { title: string; parts: (Part | false | undefined)[]; target?: string; grows?: boolean }
