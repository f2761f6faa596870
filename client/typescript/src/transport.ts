// A gRPC channel that adds the token and throws typed errors, and the stubs on top of it.

import {
  create,
  type DescMessage,
  type DescMethod,
  type DescService,
  fromBinary,
  type Message,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import * as grpc from "@grpc/grpc-js";
import { Code, invalid, LinevalError, typed } from "./errors.js";

export interface CallOptions {
  /** Ends the call, which then throws the signal's reason. */
  signal?: AbortSignal;
}

type Rpc<Method> = Method extends { input: infer In extends DescMessage; output: infer Out extends DescMessage }
  ? (
      request: MessageInitShape<In>,
      options?: CallOptions,
    ) => Method extends { methodKind: "unary" } ? Promise<MessageShape<Out>> : AsyncGenerator<MessageShape<Out>, void>
  : never;

/** Every RPC of a service, as a method. */
export type Stub<Service extends DescService> = {
  readonly [Name in keyof Service["method"]]: Rpc<Service["method"][Name]>;
};

const same = (bytes: Buffer) => bytes;

export class Transport {
  readonly #channel: grpc.Client;
  readonly #metadata = new grpc.Metadata();
  /** Closing a channel leaves its calls running, so they are cancelled one by one. */
  readonly #calls = new Set<grpc.Call>();
  #closed = false;

  constructor(
    readonly address: string,
    token: string,
    tls: boolean | grpc.ChannelCredentials,
  ) {
    if (/[^ -~]/.test(token)) throw invalid("token", "a token is one line of printable ASCII");
    if (token) this.#metadata.set("authorization", `Bearer ${token}`);
    const credentials = tls === true ? grpc.credentials.createSsl() : tls || grpc.credentials.createInsecure();
    this.#channel = new grpc.Client(address, credentials, {
      "grpc.initial_reconnect_backoff_ms": 100,
      "grpc.max_reconnect_backoff_ms": 1000,
      "grpc.keepalive_time_ms": 30_000,
      // Otherwise a new client inherits an old one's failure to connect.
      "grpc.use_local_subchannel_pool": 1,
      // Looking for a service config in DNS can stall the first call for seconds.
      "grpc.service_config_disable_resolution": 1,
      // Left to itself, gRPC sends even loopback through http_proxy.
      "grpc.enable_http_proxy": /^(localhost\b|127\.|\[::1\])/.test(address) ? 0 : 1,
    });
  }

  stub<Service extends DescService>(service: Service): Stub<Service> {
    const rpcs = service.methods.map((method) => [
      method.localName,
      (request: Message, { signal }: CallOptions = {}) =>
        method.methodKind === "unary" ? this.#unary(method, request, signal) : this.#stream(method, request, signal),
    ]);
    return Object.fromEntries(rpcs) as Stub<Service>;
  }

  async send(path: string, request: Buffer, signal?: AbortSignal, options: grpc.CallOptions = {}): Promise<Buffer> {
    this.#checkOpen(signal);
    let forget = () => {};
    const [failure, reply] = await new Promise<[grpc.ServiceError | null, Buffer?]>((resolve) => {
      const call = this.#channel.makeUnaryRequest(path, same, same, request, this.#metadata, options, (...end) =>
        resolve(end),
      );
      forget = this.#track(call, signal);
    });
    forget();
    if (failure) this.#fail(failure, signal);
    return reply ?? Buffer.of();
  }

  close(): void {
    this.#closed = true;
    for (const call of this.#calls) call.cancel();
    this.#channel.close();
  }

  async #unary(method: DescMethod, request: Message, signal?: AbortSignal): Promise<Message> {
    return fromBinary(method.output, await this.send(pathOf(method), encode(method, request), signal));
  }

  async *#stream(method: DescMethod, request: Message, signal?: AbortSignal): AsyncGenerator<Message, void> {
    this.#checkOpen(signal);
    const call = this.#channel.makeServerStreamRequest(
      pathOf(method),
      same,
      same,
      encode(method, request),
      this.#metadata,
    );
    const forget = this.#track(call, signal);
    // Cancelling is reported as an error too, when nobody reads any more.
    call.on("error", () => {});
    try {
      for await (const reply of call) yield fromBinary(method.output, reply as Buffer);
    } catch (error) {
      if (error instanceof Error && "metadata" in error) this.#fail(error as grpc.ServiceError, signal);
      throw error;
    } finally {
      forget();
      call.cancel();
    }
  }

  #track(call: grpc.Call, signal?: AbortSignal): () => void {
    const cancel = () => call.cancel();
    this.#calls.add(call);
    signal?.addEventListener("abort", cancel);
    return () => {
      this.#calls.delete(call);
      signal?.removeEventListener("abort", cancel);
    };
  }

  #checkOpen(signal?: AbortSignal): void {
    signal?.throwIfAborted();
    if (this.#closed) throw new LinevalError("the client is closed", Code.CANCELLED, "CLIENT_CLOSED");
  }

  #fail(failure: grpc.ServiceError, signal?: AbortSignal): never {
    this.#checkOpen(signal);
    throw typed(failure, this.address);
  }
}

function pathOf(method: DescMethod): string {
  return `/${method.parent.typeName}/${method.name}`;
}

function encode(method: DescMethod, request: Message): Buffer {
  const bytes = toBinary(method.input, create(method.input, request));
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}
