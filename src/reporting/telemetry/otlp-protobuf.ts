/** OTLP's binary encoding. The numbers are those of the fields in `opentelemetry/proto/trace/v1/trace.proto`. */
import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { hexToBytes } from "@noble/hashes/utils.js";
import type { Encoding, PartialSuccess } from "./otlp.ts";

type Scalar = keyof typeof SCALARS;

/** Each field by its name in JSON. A list repeats its field. */
interface Message {
  [name: string]: [number: number, type: Scalar | Message];
}

const SCALARS = {
  string: [WireType.LengthDelimited, (out, value) => out.string(value)],
  id: [WireType.LengthDelimited, (out, value) => out.bytes(hexToBytes(value))],
  integer: [WireType.Varint, (out, value) => out.int64(value)],
  time: [WireType.Bit64, (out, value) => out.fixed64(value)],
  flags: [WireType.Bit32, (out, value) => out.fixed32(Number(value))],
} satisfies Record<string, [WireType, (out: BinaryWriter, value: string) => unknown]>;

const KEY_VALUE: Message = { key: [1, "string"], value: [2, { stringValue: [1, "string"], intValue: [3, "integer"] }] };
const IDS: Message = { traceId: [1, "id"], spanId: [2, "id"], traceState: [3, "string"] };

const SPAN: Message = {
  ...IDS,
  parentSpanId: [4, "id"],
  name: [5, "string"],
  kind: [6, "integer"],
  startTimeUnixNano: [7, "time"],
  endTimeUnixNano: [8, "time"],
  attributes: [9, KEY_VALUE],
  links: [13, { ...IDS, flags: [6, "flags"] }],
  status: [15, { code: [3, "integer"] }],
  flags: [16, "flags"],
};

const SCOPE_SPANS: Message = { scope: [1, { name: [1, "string"], version: [2, "string"] }], spans: [2, SPAN] };
const REQUEST: Message = {
  resourceSpans: [1, { resource: [1, { attributes: [1, KEY_VALUE] }], scopeSpans: [2, SCOPE_SPANS] }],
};

export const PROTOBUF_ENCODING: Encoding = {
  mediaType: "application/x-protobuf",
  write: (request) => write(new BinaryWriter(), REQUEST, request).finish(),
  read: partialSuccessIn,
};

function write(out: BinaryWriter, message: Message, fields: object): BinaryWriter {
  for (const [name, [number, type]] of Object.entries(message)) {
    for (const value of [Reflect.get(fields, name) ?? []].flat()) {
      if (typeof type !== "string") write(out.tag(number, WireType.LengthDelimited).fork(), type, value).join();
      else SCALARS[type][1](out.tag(number, SCALARS[type][0]), String(value));
    }
  }
  return out;
}

function partialSuccessIn(reply: Uint8Array): PartialSuccess {
  const partial = fieldIn(reply, 1)?.bytes() ?? new Uint8Array();
  return {
    rejected: Math.max(0, Number(fieldIn(partial, 1)?.int64() ?? 0)),
    message: fieldIn(partial, 2)?.string() ?? "",
  };
}

/** A reader that stands at a field's value. */
function fieldIn(message: Uint8Array, wanted: number): BinaryReader | undefined {
  for (const reader = new BinaryReader(message); reader.pos < reader.len; ) {
    const [number, type] = reader.tag();
    if (number === wanted) return reader;
    reader.skip(type, number);
  }
  return undefined;
}
