import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import { decode, Unquoted } from "./decode.js";
import { Code, LinevalError, oneLine } from "./errors.js";
import { type RunSpec, RunSpecSchema } from "./gen/lineval/v1/spec_pb.js";
import { type SuiteSpec, SuiteSpecSchema } from "./gen/lineval/v1/suite_pb.js";
import { copyFiles } from "./workspace.js";

/** Reads a spec in YAML or JSON, and the files that its workspace copies. An error names the line or the field. */
export function loadSpec(path: string): Promise<RunSpec> {
  return load(RunSpecSchema, path);
}

/** Reads a suite file. Its data set's path is made absolute. */
export async function loadSuite(path: string): Promise<SuiteSpec> {
  const suite = await load(SuiteSpecSchema, path);
  if (suite.dataset?.path) suite.dataset.path = resolve(dirname(path), suite.dataset.path);
  return suite;
}

async function load<Desc extends DescMessage>(schema: Desc, path: string): Promise<MessageShape<Desc>> {
  const data = await readFile(path);
  try {
    const message = decode(schema, await readYAML(text(data)));
    await copyFiles(message, dirname(path));
    return message;
  } catch (error) {
    const field = error instanceof LinevalError ? error.field : "";
    throw new LinevalError(
      `${path}: ${oneLine((error as Error).message)}`,
      Code.INVALID_ARGUMENT,
      "INVALID_FILE",
      field,
    );
  }
}

function text(data: Buffer): string {
  const mark = data.subarray(0, 4).toString("hex");
  if (mark === "fffe0000" || mark === "0000feff") throw new Error("this is UTF-32; save it as UTF-8");
  const encoding = mark.startsWith("fffe") ? "utf-16le" : mark.startsWith("feff") ? "utf-16be" : "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(data);
  } catch {
    const [readable = ""] = new TextDecoder(encoding).decode(data).split("\uFFFD");
    throw new Error(`line ${readable.split("\n").length}: this isn't ${encoding.toUpperCase()}`);
  }
}

async function readYAML(source: string): Promise<unknown> {
  // Most programs read no file, and needn't load the parser.
  const yaml = await import("yaml");
  const lineCounter = new yaml.LineCounter();
  const at = (offset: number, problem: string) => new Error(`line ${lineCounter.linePos(offset).line}: ${problem}`);
  const all = yaml.parseAllDocuments(source.replace(/\r\n?/g, "\n"), { merge: true, prettyErrors: false, lineCounter });
  const [fault] = all.flatMap((document) => [...document.errors, ...document.warnings]);
  if (fault) throw at(fault.pos[0], fault.message);
  const [document, second] = all.filter(({ contents }) => !yaml.isScalar(contents) || contents.value !== null);
  if (!document) throw new Error("the file is empty");
  if (second) throw at(second.range[0], "a second document starts here, and a file holds one");
  yaml.visit(document, {
    Pair(_, { key }) {
      if (yaml.isCollection(key))
        throw at(key.range?.[0] ?? 0, "expected a name; quote a text that starts with { or [");
    },
    Scalar(place, node) {
      if (typeof node.value !== "number" && typeof node.value !== "boolean") return;
      node.value = place === "key" ? node.source : new Unquoted(node.source ?? "", node.value);
    },
  });
  return document.toJS({ maxAliasCount: 10_000 });
}
