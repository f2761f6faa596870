// The tests need lineval on PATH.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const folder = mkdtempSync(join(tmpdir(), "lineval-"));
process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
for (const name of Object.keys(process.env)) if (/^(LINEVAL|OPENAI|OTEL)_/.test(name)) delete process.env[name];
process.env.LINEVAL_DB = join(folder, "lineval.db");

export async function all(items) {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

/** Starts a server that can be killed, whose token is "t". */
export async function serve(t) {
  let child;
  const server = {
    address: "127.0.0.1:0",
    async start() {
      child = spawn("lineval", ["serve", "--listen", server.address], { env: { ...process.env, LINEVAL_TOKEN: "t" } });
      server.address = String(await once(child.stdout, "data"))
        .trim()
        .split(" ")
        .at(-1);
    },
    async kill() {
      if (child.kill("SIGKILL")) await once(child, "exit");
    },
  };
  await server.start();
  t.after(server.kill);
  return server;
}
