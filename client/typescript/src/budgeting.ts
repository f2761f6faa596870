// Fits texts to budgets. The server does the work.

import type { Connection } from "./connection.js";
import { decode } from "./decode.js";
import { DistillRequestSchema, type DistillResponse } from "./gen/lineval/v1/distill_pb.js";
import type { CallOptions } from "./transport.js";

// A request holds 64 MiB, so a larger text goes up in pieces.
const pieceBytes = 32 << 20;

export async function distill(
  connection: Connection,
  text: string | Uint8Array,
  { signal, ...fields }: CallOptions,
): Promise<DistillResponse> {
  const request = decode(DistillRequestSchema, fields);
  const data = Buffer.from(text);
  request.source = { case: "data", value: data };
  for (let offset = 0, handle = ""; data.length > pieceBytes && offset < data.length; offset += pieceBytes) {
    const piece = { handle, offset: BigInt(offset), data: data.subarray(offset, offset + pieceBytes) };
    ({ handle } = await connection.call(connection.stub.appendCapture, piece, signal));
    request.source = { case: "handle", value: handle };
  }
  return connection.call(connection.stub.distill, request, signal);
}
