// Turns objects that are shaped like a spec file into messages.

import {
  type DescField,
  type DescMessage,
  fromJson,
  isMessage,
  type JsonObject,
  type JsonValue,
  type MessageJsonType,
  type MessageShape,
  ScalarType,
  toJson,
} from "@bufbuild/protobuf";
import { invalid, type LinevalError } from "./errors.js";

type SnakeCase<Name> = Name extends `${infer First}${infer Rest}`
  ? `${First extends Lowercase<First> ? First : `_${Lowercase<First>}`}${SnakeCase<Rest>}`
  : Name;

/** A message as YAML would give it: names in snake_case or camelCase, and null for an empty message. */
export type Fields<Json> = Json extends string
  ? string extends Json
    ? string | number | bigint | boolean
    : Json
  : Json extends (infer Element)[]
    ? readonly Fields<Element>[]
    : Json extends object
      ? string extends keyof Json
        ? Readonly<Record<string, unknown>>
        : { readonly [Name in keyof Json as Name | SnakeCase<Name>]?: Fields<Json[Name]> | null }
      : Json;

/** A number or boolean in a file. As text it stays as written, so 007 keeps its digits. */
export class Unquoted {
  constructor(
    readonly written: string,
    readonly value: number | boolean,
  ) {}
}

const maxDepth = 200;
const nanosecondsIn: Record<string, number> = { ns: 1, us: 1e3, µs: 1e3, ms: 1e6, s: 1e9, m: 60e9, h: 3600e9 };
const durationPart = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h)/g;

/** Makes a message of an object that is shaped like the YAML. An error names the field, below `path`. */
export function parse<Desc extends DescMessage>(
  schema: Desc,
  fields: Fields<MessageJsonType<Desc>> | MessageShape<Desc>,
  path = "",
): MessageShape<Desc> {
  return decode(schema, fields, path);
}

export function decode<Desc extends DescMessage>(schema: Desc, fields: unknown, path = ""): MessageShape<Desc> {
  return fromJson(schema, message(schema, fields, path, 0));
}

function wrong(path: string, wanted: string, found: unknown): LinevalError {
  const shown = Array.isArray(found) ? "a list" : isObject(found) ? "fields" : (written(found) ?? typeof found);
  return invalid(path || "request", `expected ${wanted}, found ${shown.slice(0, 40).replace(/\s/g, " ")}`);
}

function join(path: string, name: string): string {
  return path ? `${path}.${name}` : name;
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === "[object Object]" && !(value instanceof Unquoted);
}

function entries(fields: unknown, path: string, depth: number): [string, unknown][] {
  if (depth > maxDepth) throw invalid(path.slice(0, 60), "this nests too deep");
  if (fields === null) return [];
  if (!isObject(fields)) throw wrong(path, "fields", fields);
  return Object.entries(fields).filter(([, value]) => value !== undefined);
}

function message(schema: DescMessage, fields: unknown, path: string, depth: number): JsonValue {
  if (isMessage(fields, schema)) return toJson(schema, fields);
  if (schema.typeName === "google.protobuf.Duration") return duration(fields, path);
  if (schema.typeName === "google.protobuf.Struct") return object(fields, path, depth);
  if (schema.typeName === "google.protobuf.Value") return json(fields, path, depth);
  const decoded: JsonObject = {};
  for (const [name, value] of entries(fields, path, depth)) {
    const field = fieldNamed(schema, name, path);
    const below = join(path, field.name);
    if (field.name in decoded) throw invalid(below, "is set twice");
    const rival = field.oneof?.fields.find((other) => other.name in decoded);
    if (rival) throw invalid(below, `can't be set together with ${rival.name}`);
    if (value !== null || field.fieldKind === "message") decoded[field.name] = whole(field, value, below, depth + 1);
  }
  return decoded;
}

function fieldNamed(schema: DescMessage, name: string, path: string): DescField {
  const field = schema.fields.find((field) => field.name === name || field.jsonName === name);
  if (field) return field;
  const names = schema.fields.map((field) => field.name).join(", ");
  throw invalid(
    join(path, name),
    `unknown field; ${names ? `the fields here are ${names}` : "nothing can be set here"}`,
  );
}

function whole(field: DescField, value: unknown, path: string, depth: number): JsonValue {
  switch (field.fieldKind) {
    case "map":
      return Object.fromEntries(
        entries(value, path, depth).map(([key, entry]) => [
          key.toWellFormed(),
          one(field, entry, join(path, key), depth),
        ]),
      );
    case "list":
      if (!Array.isArray(value)) throw wrong(path, "a list", value);
      return Array.from(value, (element, i) => one(field, element, `${path}[${i}]`, depth));
    default:
      return one(field, value, path, depth);
  }
}

function one(field: DescField, value: unknown, path: string, depth: number): JsonValue {
  if (field.message) return message(field.message, value, path, depth);
  if (field.enum) {
    const choice = field.enum.values.find(({ name, number }) => value === name || value === number);
    if (!choice) throw wrong(path, `one of ${field.enum.values.map(({ name }) => name).join(", ")}`, value);
    return choice.name;
  }
  switch (field.scalar) {
    case ScalarType.STRING: {
      const text = value === null ? "" : written(value);
      if (text === undefined) throw wrong(path, "text", value);
      return text.toWellFormed();
    }
    case ScalarType.BOOL: {
      const truth = value instanceof Unquoted ? value.value : value;
      if (typeof truth !== "boolean") throw wrong(path, "true or false", value);
      return truth;
    }
    case ScalarType.BYTES:
      if (!(value instanceof Uint8Array)) throw wrong(path, "bytes", value);
      return Buffer.from(value).toString("base64");
    case ScalarType.DOUBLE:
      return number(value, path, "a number");
    default:
      return integer(value, path, field.scalar === ScalarType.INT32 ? 31n : 63n);
  }
}

function written(value: unknown): string | undefined {
  if (value instanceof Unquoted) return value.written;
  return ["string", "number", "bigint", "boolean"].includes(typeof value) ? String(value) : undefined;
}

function number(value: unknown, path: string, wanted: string): number {
  const parsed = Number(written(value)?.replaceAll("_", "").trim() || NaN);
  if (!Number.isFinite(parsed)) throw wrong(path, wanted, value);
  return parsed;
}

function integer(value: unknown, path: string, bits: bigint): string {
  const parsed = number(value, path, "a whole number");
  if (!Number.isInteger(parsed)) throw wrong(path, "a whole number", value);
  const digits = written(value) ?? "";
  const exact = BigInt(/^-?\d+$/.test(digits) ? digits : parsed);
  if (exact >= 1n << bits || -exact >= 1n << bits) throw invalid(path, `${digits.slice(0, 40)} is too large`);
  return exact.toString();
}

function duration(value: unknown, path: string): string {
  const text = value === null ? "0" : (written(value) ?? "");
  let nanoseconds = 0;
  const sign = text.replace(durationPart, (_, amount: string, unit: string) => {
    nanoseconds += Number(amount) * (nanosecondsIn[unit] ?? NaN);
    return "";
  });
  const readable = text === "0" || (sign !== text && /^[-+]?$/.test(sign) && text.startsWith(sign));
  if (!readable || nanoseconds >= 2 ** 63) throw wrong(path, "a duration with its unit, such as 30s or 5m", value);
  return `${sign === "-" ? "-" : ""}${(nanoseconds / 1e9).toFixed(9)}s`;
}

function object(fields: unknown, path: string, depth: number): JsonObject {
  return Object.fromEntries(
    entries(fields, path, depth).map(([key, value]) => [key.toWellFormed(), json(value, join(path, key), depth + 1)]),
  );
}

function json(value: unknown, path: string, depth: number): JsonValue {
  if (value instanceof Unquoted) value = value.value;
  if (typeof value === "string") return value.toWellFormed();
  if (value === null || typeof value === "boolean") return value;
  if (typeof value === "number") return number(value, path, "a number");
  if (Array.isArray(value) && depth <= maxDepth)
    return value.map((element, i) => json(element, `${path}[${i}]`, depth + 1));
  if (Array.isArray(value) || isObject(value)) return object(value, path, depth);
  throw wrong(path, "a JSON value", value);
}
