// Reads the local files that a workspace copies.

import { readdir, readFile, stat } from "node:fs/promises";
import { isAbsolute, join, normalize, sep } from "node:path";
import { create, isMessage } from "@bufbuild/protobuf";
import { invalid } from "./errors.js";
import { RunSpecSchema } from "./gen/lineval/v1/spec_pb.js";
import { SuiteSpecSchema } from "./gen/lineval/v1/suite_pb.js";
import { type WorkspaceFile, WorkspaceFileSchema } from "./gen/lineval/v1/tool_pb.js";

const maxBytes = 32 << 20;
const maxFiles = 10_000;

/** Reads what each `workspace.copy` of a spec or a suite names, relative to a folder, into its `contents`. */
export async function copyFiles(message: unknown, folder = "."): Promise<void> {
  if (isMessage(message, SuiteSpecSchema)) {
    for (const spec of [message.run, ...message.variants.map(({ overrides }) => overrides)])
      await copyFiles(spec, folder);
  }
  const workspace = isMessage(message, RunSpecSchema) && message.workspace;
  if (!workspace) return;
  const files: WorkspaceFile[] = [];
  let bytes = 0;
  const add = async (path: string, isLink: boolean): Promise<void> => {
    const full = join(folder, path);
    const status = await stat(full);
    if (status.isDirectory() && !isLink) {
      const entries = await readdir(full, { withFileTypes: true });
      entries.sort((a, b) => (a.name < b.name ? -1 : 1));
      for (const entry of entries) await add(join(path, entry.name), entry.isSymbolicLink());
      return;
    }
    if (!status.isFile()) throw new Error(`${path} is no file, nor a link to one`);
    bytes += status.size;
    if (bytes > maxBytes || files.length === maxFiles)
      throw new Error("a spec may put 32 MiB in 10,000 files in its workspace");
    const file = { path: path.replaceAll(sep, "/"), data: await readFile(full), executable: (status.mode & 0o100) > 0 };
    files.push(create(WorkspaceFileSchema, file));
  };
  for (const [i, name] of workspace.copy.entries()) {
    try {
      if (!name || isAbsolute(name) || normalize(name).split(sep).includes(".."))
        throw new Error("must be a path below the spec's folder, since the copy keeps it");
      await add(normalize(name), false);
    } catch (error) {
      throw invalid(`workspace.copy[${i}]`, (error as Error).message);
    }
  }
  workspace.copy = [];
  workspace.contents = [...files, ...workspace.contents];
}
