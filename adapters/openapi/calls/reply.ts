/** Turns an API's reply into a task's outcome. */
// Node 20 reads windows-1252 as Latin-1.
import { TextDecoder } from "@exodus/bytes/encoding-lite.js";
import { valueFromText } from "../../../cards/arguments.ts";
import { type Part, STATE, textOf } from "../../../protocol/a2a/model.ts";
import { toBase64 } from "../../../protocol/encoding.ts";
import { attempt, hasCode } from "../../../protocol/errors.ts";
import { valueAt } from "../../../protocol/json.ts";
import { toJson } from "../../../protocol/json-text/number.ts";
import type { Reserve } from "../../../protocol/json-text/parse.ts";
import type { Tool } from "../../../protocol/mcp/tool.ts";
import type { Link } from "../../../src/agents/link.ts";
import type { Report } from "../../../src/boundary/report.ts";
import type { HttpResponse } from "../../../src/io/http.ts";
import { essenceOf, isJsonType, isTextType } from "../media-types.ts";
import type { Operation } from "../operation.ts";

/** The work has not begun, and may be tried again after `Retry-After`. */
const BUSY = [429, 503];
const BODILESS = [204, 205, 304];
const ALWAYS_SHOWN = ["location", "link"];
const SHOWN_FOR_HEAD = ["content-type", "content-length", "etag", "last-modified"];
const NEVER_SHOWN = ["set-cookie", "authorization"];

export interface Exchange {
  name: string;
  link: Link;
  operation: Operation;
  tool: Tool;
  url: URL;
}

export async function reportOf(response: HttpResponse, exchange: Exchange): Promise<Report> {
  const { name, link, operation } = exchange;
  const { status } = response;
  const isEmpty = operation.method === "HEAD" || BODILESS.includes(status);
  if (isEmpty) response.discard();
  const body = isEmpty
    ? []
    : await link.read(response, (bytes, reserve) => partsOf(bytes, response, { link, reserve }));

  if (BUSY.includes(status)) throw link.statusError(response, body[0]?.data ?? textOf(body));
  if (status >= 400) {
    const parts = [{ text: `${name} answered HTTP ${status}.` }, ...body];
    // A server that fails may have done the work first.
    return { status: { state: STATE.failed, parts }, error: status >= 500 ? { code: "OUTCOME_UNKNOWN" } : undefined };
  }
  const notes = [...headerLines(response, operation), ...nextPage(response, exchange)];
  const isPlain = notes.length === 0 && body.length > 0 && status <= 201;
  const parts = isPlain ? body : [...body, { text: [`HTTP ${status}`, ...notes].join("\n") }];
  return { artifacts: [{ artifact: { artifactId: "result", parts } }], status: { state: STATE.completed } };
}

/** JSON becomes data and a text stays one. All else is a file, and so is whatever the server calls an attachment. */
async function partsOf(
  bytes: Uint8Array,
  response: HttpResponse,
  { link, reserve }: { link: Link; reserve: Reserve },
): Promise<Part[]> {
  if (bytes.length === 0) return [];
  const type = response.header("content-type");
  const disposition = response.header("content-disposition") ?? "";
  const mediaType = type ? essenceOf(type) : "application/octet-stream";
  const charset = /;\s*charset="?([\w-]+)/i.exec(type ?? "")?.[1] ?? "utf-8";
  const isText = !/^\s*attachment/i.test(disposition) || isJsonType(mediaType);
  const text =
    isText && (!type || isTextType(type))
      ? attempt(() => new TextDecoder(charset, { fatal: true, ignoreBOM: false }).decode(bytes))
      : undefined;
  if (text === undefined) return [{ raw: toBase64(bytes), mediaType, filename: filenameIn(disposition) }];
  if (!isJsonType(mediaType)) return [{ text }];
  try {
    return [{ data: await link.parse(text, reserve) }];
  } catch (error) {
    if (hasCode(error, "INVALID_AGENT_RESPONSE")) return [{ text }];
    throw error;
  }
}

/** RFC 6266. A name is no path. */
function filenameIn(disposition: string): string | undefined {
  const [, encoded] = /filename\*=utf-8'[^']*'([^;\s]+)/i.exec(disposition) ?? [];
  const [, quoted, bare] = /filename=(?:"([^"]*)"|([^;\s]+))/i.exec(disposition) ?? [];
  const name = (encoded && attempt(() => decodeURIComponent(encoded))) || quoted || bare;
  return name?.split(/[/\\]/).at(-1) || undefined;
}

function headerLines(response: HttpResponse, { method, replyHeaders }: Operation): string[] {
  const own = method === "HEAD" ? SHOWN_FOR_HEAD : method === "OPTIONS" ? ["allow"] : [];
  const names = [...new Set([...ALWAYS_SHOWN, ...own, ...replyHeaders])].filter((name) => !NEVER_SHOWN.includes(name));
  return names.flatMap((name) => {
    const value = response.header(name);
    return value === undefined ? [] : `${name}: ${value}`;
  });
}

/** A model can't follow a link (RFC 8288), so it is told the arguments that do the same, where there are such. */
function nextPage(response: HttpResponse, { operation, tool, url }: Exchange): string[] {
  const links = [...(response.header("link") ?? "").matchAll(/<([^<>]*)>([^<]*)/g)];
  const [, target] = links.find(([, , parameters = ""]) => /;\s*rel=("[^"]*\b)?next\b/i.test(parameters)) ?? [];
  const next = target === undefined ? undefined : attempt(() => new URL(target, url));
  const keys = operation.keyPlaces?.map(({ name }) => name) ?? [];
  const changed = [...(next?.searchParams ?? [])].filter(
    ([name, value]) => !keys.includes(name) && !url.searchParams.getAll(name).includes(value),
  );
  const args = changed.flatMap(([name, value]) => {
    const { argument } = operation.parameters.find((one) => one.in === "query" && one.name === name) ?? {};
    if (argument === undefined) return [];
    return [[argument, valueFromText(value, typeOf(valueAt(tool.inputSchema, ["properties", argument])))]];
  });
  if (args.length === 0 || args.length < changed.length) return [];
  return [`For the next page, call again with the same arguments but ${toJson(Object.fromEntries(args))}.`];
}

/** Also that of an optional value, as pydantic writes it. */
function typeOf(schema: unknown): unknown {
  return [valueAt(schema, ["type"]) ?? valueAt(schema, ["anyOf", "0", "type"])].flat()[0];
}
