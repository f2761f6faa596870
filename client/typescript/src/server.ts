import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { Code, invalid, LinevalError, oneLine } from "./errors.js";

/** How to start a private server. */
export interface ServerOptions {
  /** An SQLite file. Default: LINEVAL_DB, or the one that the command line uses. */
  database?: string;
  /** A file that names providers. */
  config?: string;
  /** The argvs that specs may run, each in whole. */
  allowCommands?: readonly (readonly string[])[];
  /** Specs may have a workspace. */
  allowWorkspace?: boolean;
  /** The variables that specs may set for their commands. */
  allowEnv?: readonly string[];
  /** Added to the server's environment, as for OPENAI_BASE_URL. */
  env?: Readonly<Record<string, string>>;
  /** Default: `lineval` on PATH. */
  binary?: string;
}

export interface Server {
  address: string;
  token: string;
  stop(): Promise<void>;
}

/** Listens on a free loopback port, with a random token. It ends with this process, however that ends. */
export async function startServer(options: ServerOptions): Promise<Server> {
  const binary = options.binary ?? "lineval";
  const token = randomBytes(16).toString("hex");
  const child = spawn(binary, flags(options), {
    env: { ...process.env, ...options.env, LINEVAL_TOKEN: token },
    // Ctrl-C is this program's to handle, and it may still have calls to make.
    detached: true,
    windowsHide: true,
  });
  const closed = new Promise((resolve) => child.once("close", resolve));
  const address = await listening(child, binary);
  // A script that is done ends, and so does the server.
  const handles = [child, ...([child.stdin, child.stdout, child.stderr] as Socket[])];
  for (const handle of handles) handle.unref();
  const stop = async () => {
    const overdue = setTimeout(() => child.kill("SIGKILL"), 30_000);
    child.stdin.destroy();
    await closed;
    clearTimeout(overdue);
  };
  return { address, token, stop };
}

function listening(child: ChildProcessWithoutNullStreams, binary: string): Promise<string> {
  return new Promise((resolve, reject) => {
    const fail = (message: string) => reject(new LinevalError(message, Code.UNAVAILABLE, "SERVER_NOT_STARTED"));
    let said = "";
    child.stderr.setEncoding("utf8").on("data", (text: string) => (said = (said + text).slice(0, 2000)));
    child.on("error", ({ code }: NodeJS.ErrnoException) =>
      fail(
        `can't start the program ${binary} (${code}); run \`go install ./cmd/lineval\` in a clone of lineval, and put it on PATH`,
      ),
    );
    child.once("close", () => fail(`\`lineval serve\` didn't start: ${oneLine(said)}`));
    createInterface(child.stdout).once("line", (line) => {
      const address = /^listening on (\S+)/.exec(line)?.[1];
      if (address) resolve(address);
      else child.kill();
    });
  });
}

function flags({ database, config, allowCommands = [], allowWorkspace, allowEnv = [] }: ServerOptions): string[] {
  const all = ["serve", "--listen=127.0.0.1:0", "--exit-with-stdin", "--log-level=error"];
  if (database) all.push(`--db=${database}`);
  if (config) all.push(`--config=${config}`);
  if (allowWorkspace) all.push("--allow-workspace");
  all.push(...allowEnv.map((name) => `--allow-env=${name}`));
  for (const [i, argv] of allowCommands.entries()) {
    if (typeof argv === "string") throw invalid(`allowCommands[${i}]`, 'expected an argv, such as ["npm", "test"]');
    all.push(`--allow-command=${argv.map((word) => `'${String(word).replaceAll("'", "'\\''")}'`).join(" ")}`);
  }
  return all;
}
