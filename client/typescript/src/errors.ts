import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { status as Code, type ServiceError } from "@grpc/grpc-js";

export { Code };

/** A request that was wrong or couldn't be served. A run that fails is no error: its state says so. */
export class LinevalError extends Error {
  override readonly name = "LinevalError";

  constructor(
    message: string,
    readonly code: Code,
    /** A stable name, such as RUN_NOT_FOUND or SERVER_UNREACHABLE. */
    readonly reason = "",
    /** The path of the request's field at fault, if one is. */
    readonly field = "",
  ) {
    super(message);
  }
}

export function invalid(field: string, problem: string): LinevalError {
  return new LinevalError(`${field}: ${problem}`, Code.INVALID_ARGUMENT, "INVALID_FIELD", field);
}

export function unreachable(address: string, cause: string): LinevalError {
  return new LinevalError(
    `can't reach lineval at ${address} (${cause}); start it with \`lineval serve\`, or check the address and TLS`,
    Code.UNAVAILABLE,
    "SERVER_UNREACHABLE",
  );
}

export function hasCode(error: unknown, code: Code): error is LinevalError {
  return error instanceof LinevalError && error.code === code;
}

export function oneLine(text: string): string {
  return text.trim().replace(/\s+/g, " ");
}

export function typed(failure: ServiceError, address: string): LinevalError {
  const info = errorInfo(failure);
  const reason = text(info, 1);
  if (failure.code === Code.UNAVAILABLE && !reason) {
    const cause = failure.details.replace(/^.*Last error: (Error: )?| \(\d{4}-\S+Z\)|\.? Resolution note:.*$/gs, "");
    return unreachable(address, oneLine(cause));
  }
  const field = fields(info, 3).find((entry) => text(entry, 1) === "field");
  return new LinevalError(failure.details, failure.code, reason, text(field, 2));
}

/** Finds the google.rpc.ErrorInfo among a google.rpc.Status's details. */
function errorInfo(failure: ServiceError): Uint8Array | undefined {
  const [status] = failure.metadata.get("grpc-status-details-bin");
  const details = typeof status === "string" ? [] : fields(status, 3);
  const info = details.find((detail) => text(detail, 1).endsWith("/google.rpc.ErrorInfo"));
  return fields(info, 2)[0];
}

function text(message: Uint8Array | undefined, number: number): string {
  return Buffer.from(fields(message, number)[0] ?? []).toString();
}

/** Returns each value of an encoded message's text or message field. */
function fields(message: Uint8Array | undefined, number: number): Uint8Array[] {
  const values = [];
  for (const reader = new BinaryReader(message ?? new Uint8Array()); reader.pos < reader.len;) {
    const [found, type] = reader.tag();
    if (found === number && type === WireType.LengthDelimited) values.push(reader.bytes());
    else reader.skip(type, found);
  }
  return values;
}
