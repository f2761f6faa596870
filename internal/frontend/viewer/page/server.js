// Calls lineval's HTTP API, in the Connect protocol.

/** `code` is Connect's, such as "not_found". A server that can't be reached is "unavailable". */
export class ApiError extends Error {
  /**
   * @param {string} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

const services = {
  EvalService: ["GetRun", "ListSteps", "GetPrompt", "Peek"],
  SuiteService: ["ListSuites", "GetSuite", "CompareSuites"],
};

/** These take as long as the run is. Any other call that takes half a minute has lost its server. */
const slowCalls = ["FindText", "ReplayPrompts"];

/** @type {(token: string) => void} */
export const rememberToken = (token) => sessionStorage.setItem("token", token.trim().replace(/[^ -~]/g, "?"));

/**
 * @param {string} method
 * @param {object} request
 * @returns {Promise<unknown>}
 */
export async function callServer(method, request) {
  const service = Object.entries(services).find(([, methods]) => methods.includes(method))?.[0] ?? "ViewService";
  const streams = method === "ReplayPrompts";
  const token = sessionStorage.getItem("token");
  let response, bytes;
  try {
    response = await fetch(`lineval.v1.${service}/${method}`, {
      method: "POST",
      headers: { "Content-Type": streams ? "application/connect+json" : "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
      body: streams ? enveloped(JSON.stringify(request)) : JSON.stringify(request),
      signal: slowCalls.includes(method) ? null : AbortSignal.timeout(30_000),
    });
    bytes = await response.arrayBuffer();
  } catch {
    throw new ApiError("unavailable", "The server can't be reached.");
  }
  if (!response.headers.get("Content-Type")?.includes("json")) throw new ApiError("unavailable", `The server answered ${response.status}.`);
  const replies = streams && response.ok ? envelopesIn(bytes) : [JSON.parse(new TextDecoder().decode(bytes))];
  const failure = response.ok ? streams && replies.pop().error : replies[0];
  if (failure) throw new ApiError(failure.code, failure.message);
  return streams ? replies : replies[0];
}

/**
 * A stream's message comes after a byte of flags and four of length.
 * @param {string} json
 * @returns {Blob}
 */
function enveloped(json) {
  const body = new Blob([json]);
  const prefix = new DataView(new ArrayBuffer(5));
  prefix.setUint32(1, body.size);
  return new Blob([prefix, body]);
}

/**
 * @param {ArrayBuffer} bytes
 * @returns {any[]} The last says how the stream ended.
 */
function envelopesIn(bytes) {
  const messages = [];
  for (let at = 0, size; at < bytes.byteLength; at += 5 + size) {
    size = new DataView(bytes).getUint32(at + 1);
    messages.push(JSON.parse(new TextDecoder().decode(new Uint8Array(bytes, at + 5, size))));
  }
  return messages;
}
