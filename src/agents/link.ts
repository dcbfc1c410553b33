import { createParser, type EventSourceMessage } from "eventsource-parser";
import { jsonTextOf, notUtf8 } from "../../protocol/encoding.ts";
import { attempt, hasCode, messageOf, WaybillError } from "../../protocol/errors.ts";
import { isContainer, valueAt } from "../../protocol/json.ts";
import { toJson } from "../../protocol/json-text/number.ts";
import { parseJsonInTurns, type Reserve } from "../../protocol/json-text/parse.ts";
import { USER_AGENT } from "../../protocol/product.ts";
import { yieldTurn } from "../../protocol/timers.ts";
import { loginRefused, scopesNeededBy } from "../auth/upstream/challenge.ts";
import type { KeyPlace } from "../auth/upstream/key-place.ts";
import { withKey } from "../auth/upstream/key-place.ts";
import type { OnBehalfOf, Tokens } from "../auth/upstream/tokens.ts";
import type { AgentConfig } from "../config/agents.ts";
import type { Limits } from "../config/schema.ts";
import { readBody } from "../io/body.ts";
import { type Http, type HttpRequest, type HttpResponse, secondsToWait } from "../io/http.ts";
import type { MemoryBudget } from "../io/memory/budget.ts";
import { Inflow } from "../io/memory/inflow.ts";
import { CookieJars } from "../io/outbound/cookies.ts";
import { MAX_REDIRECTS, onServer, redirectOf } from "../io/outbound/redirects.ts";
import { basicAuthOf } from "../io/outbound/url-login.ts";

/** How many characters of an error's body are shown. */
const MAX_WORDS = 2000;
const MESSAGE_FIELDS = [["message"], ["detail"], ["error", "message"], ["error"]];
/** The owner of the cookies that no caller has. No principal has this name. */
const GATEWAY = "";
/** Each event of a fast stream is light work, but together they would have the process to themselves. */
const BYTES_PER_TURN = 32 * 1024;
/** A first line that is a whole object, which that of indented JSON is not. */
const JSON_LINE = /^\s*\{[^\n]*\}\r?\n/;
/** A message of up to this size needs no room in the budget. A socket's buffer holds as much. */
export const FREE_BYTES = 64 * 1024;

export interface LinkOptions {
  name: string;
  /** The configured URL. Without one, every request is refused. A login in it is sent as Basic credentials. */
  url: string | undefined;
  config: Pick<AgentConfig, "auth" | "headers">;
  limits: Limits;
  http: Http;
  /** For an agent whose `auth` has a `grant`. */
  tokens?: Tokens;
  /** Where large replies find their room. A client outside a gateway has none. */
  memory?: MemoryBudget;
}

export interface LinkRequest extends HttpRequest {
  /** Where the bearer, or a person's own key, may go, with the best place first. The default is `Authorization`. */
  keyPlaces?: KeyPlace[];
  /** Whether a redirect to another origin is a reply like any other. It is never followed. */
  mayPointAway?: boolean;
}

/** A response, with what `Link.request` was told of whom it is for. */
type Reply = HttpResponse & { behalf?: OnBehalfOf; signal?: AbortSignal };

/**
 * The HTTP client for one agent or model. It holds the credential, and reaches only the configured server. The cookies
 * that it gets for one principal are sent for no other.
 */
export class Link {
  readonly #options: LinkOptions;
  readonly #home: URL | undefined;
  readonly #headers: Record<string, string>;
  readonly #bearer: Record<string, string> | undefined;
  readonly #cookies = new CookieJars();
  /** The principal that all of its requests serve, if there is but one. */
  #owner: string | undefined;
  #behalf: OnBehalfOf | undefined;

  constructor(options: LinkOptions) {
    const { url } = options;
    const { auth, headers = {} } = options.config;
    this.#options = options;
    this.#home = url ? new URL(url) : undefined;
    const authorization = this.#home && basicAuthOf(this.#home);
    this.#headers = { "user-agent": USER_AGENT, ...(authorization && { authorization }) };
    for (const [name, value] of Object.entries(headers)) this.#headers[name.toLowerCase()] = value;
    this.#bearer = auth?.bearer ? { authorization: `Bearer ${auth.bearer}` } : undefined;
  }

  /** A link with cookies of its own, for one MCP session. If that has an owner, all of its requests share one jar. */
  forSession(owner: OnBehalfOf | undefined): Link {
    const link = new Link(this.#options);
    link.#owner = owner?.caller;
    return link;
  }

  /** A link whose requests are all for one caller, unless they name another. */
  onBehalfOf(behalf: OnBehalfOf): Link {
    const link = new Link(this.#options);
    link.#behalf = behalf;
    return link;
  }

  /** A link like this one but for the options given, with cookies of its own. */
  with(options: Partial<LinkOptions>): Link {
    return new Link({ ...this.#options, ...options });
  }

  /** Forgets the cookies of a principal, whose login at the server has changed. */
  forget(principal: string): void {
    this.#cookies.forget(principal);
  }

  /** Whether the server has set a cookie for the gateway's own requests to `url`. */
  hasCookies(url: URL): boolean {
    return this.#cookies.header(GATEWAY, url) !== undefined;
  }

  async request(request: LinkRequest, behalf = this.#behalf): Promise<HttpResponse> {
    const { tokens, config } = this.#options;
    const { keyPlaces } = request;
    if (keyPlaces && config.auth?.bearer) return this.#send(withKey(request, config.auth.bearer, keyPlaces), behalf);
    if (!tokens) return this.#send(request, behalf);
    // Each cure is tried once: what a new or a wider token has not cured, a third would not.
    for (let hasRenewed = false, hasWidened = false; ; ) {
      const token = await tokens.get(behalf, request.signal);
      if (token === undefined) return this.#send(request, behalf);
      const credential = tokens.headerFor?.(token) ?? { authorization: `Bearer ${token}` };
      const signed = keyPlaces
        ? withKey(request, token, keyPlaces)
        : { ...request, headers: { ...request.headers, ...credential } };
      const response = await this.#send(signed, behalf);
      const scopes = scopesNeededBy(response);
      if (scopes ? hasWidened : response.status !== 401) return response;
      try {
        if (scopes) {
          hasWidened = await tokens.widen(behalf, { token, scopes }, request.signal);
          if (!hasWidened) return response;
        } else if (hasRenewed) {
          await tokens.giveUp?.(behalf, token);
          return response;
        } else {
          tokens.drop(behalf, token);
          hasRenewed = true;
        }
      } catch (error) {
        response.discard();
        throw error;
      }
      response.discard();
    }
  }

  async #send(request: LinkRequest, behalf: OnBehalfOf | undefined): Promise<Reply> {
    const { name, http } = this.#options;
    const headers = { ...this.#headers, ...(!request.keyPlaces && this.#bearer), ...request.headers };
    const owner = this.#owner ?? behalf?.principal ?? behalf?.caller ?? GATEWAY;
    let target = request.url;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const url = this.#home && onServer(this.#home, target);
      if (!url) {
        throw new WaybillError("AGENT_REFUSED", `${name} sends us to another origin. If that is right, configure it.`);
      }
      const cookie = this.#cookies.header(owner, url, headers.cookie);
      const sent = { ...request, url, headers: cookie ? { ...headers, cookie } : headers };
      const response = await http(sent).catch((error: unknown) => {
        throw this.#failure(error);
      });
      if (response.setCookies) this.#cookies.store(owner, url, response.setCookies);
      const location = redirectOf(sent, response);
      const pointsAway = location && request.mayPointAway && !onServer(url, location);
      if (!location || pointsAway) return Object.assign(response, { behalf, signal: request.signal });
      response.discard();
      target = location;
    }
    throw new WaybillError("AGENT_REFUSED", `${name} redirects more than ${MAX_REDIRECTS} times.`);
  }

  json(response: Reply): Promise<unknown> {
    return this.read(response, (bytes, reserve) => this.parse(jsonTextOf(bytes), reserve));
  }

  /** Reads a whole body within `limits.replyBytes`. It keeps its room in memory until `convert` has returned. */
  async read<T>(response: Reply, convert: (bytes: Uint8Array, reserve: Reserve) => T | Promise<T>): Promise<T> {
    const inflow = this.#inflow(response);
    try {
      return await convert(await readBody(inflow), (bytes) => inflow.reserve(bytes));
    } catch (error) {
      throw this.#failure(error);
    } finally {
      inflow.end();
    }
  }

  /** Yields an SSE body's events, each bounded by `limits.replyBytes`. Plain JSON, or a line of JSON Lines, is one. */
  async *events(response: Reply, onRetry?: (ms: number) => void): AsyncGenerator<EventSourceMessage> {
    const ready: EventSourceMessage[] = [];
    const parser = createParser({ onEvent: (event) => ready.push(event), onRetry });
    // The decoder drops a byte order mark. The parser would also drop a lookalike, if its first piece held all of it.
    parser.feed("");
    const decode = lineDecoder();
    const inflow = this.#inflow(response);
    let firstCharacter: string | undefined;
    let bare = "";
    let readInTurn = 0;
    try {
      for await (const chunk of inflow) {
        readInTurn += chunk.length;
        const piece = decode(chunk);
        firstCharacter ??= /\S/.exec(piece)?.[0];
        if (firstCharacter === "{" || firstCharacter === "[") bare += piece;
        else parser.feed(piece);
        if (piece.includes("\n") && JSON_LINE.test(bare)) {
          const lines = bare.split("\n");
          bare = lines.pop() ?? "";
          for (const data of lines) ready.push({ data });
        }
        if (ready.length === 0) continue;
        for (const event of ready.splice(0)) yield event;
        inflow.end();
        if (readInTurn < BYTES_PER_TURN) continue;
        readInTurn = 0;
        await yieldTurn();
      }
    } catch (error) {
      throw this.#failure(error);
    } finally {
      inflow.end();
    }
    parser.feed("\n\n");
    yield* bare ? [{ data: bare }] : ready;
  }

  /** The JSON values of a reply: its body, or the data of each of its events. */
  async *messages(response: HttpResponse): AsyncGenerator<unknown> {
    if (!isStream(response)) return yield await this.json(response);
    for await (const { data } of this.events(response)) if (data.trim()) yield await this.parse(data);
  }

  parse(text: string, reserve?: Reserve): Promise<unknown> {
    const { name, limits } = this.#options;
    return parseJsonInTurns(text, limits, reserve).catch((error: unknown) => {
      throw unreadable(name, error);
    });
  }

  /** The error for a failed HTTP status, with the words of its body, which is given as text or as parsed JSON. */
  statusError(response: HttpResponse, body?: unknown): WaybillError {
    const error = this.#byStatus(response);
    const words = wordsOf(body);
    const { code, message, reason, retryAfter } = error;
    return words ? new WaybillError(code, `${message} It says: ${words}`, { reason, retryAfter }) : error;
  }

  /** Only a 4xx or a 503 means that the work never began. */
  #byStatus(response: HttpResponse): WaybillError {
    const { status } = response;
    const { name, config } = this.#options;
    if (status === 401 || status === 403) return loginRefused(name, config.auth, response);
    if (status === 429 || status === 503) {
      const retryAfter = secondsToWait(response);
      return new WaybillError("AGENT_UNREACHABLE", `${name} is busy (HTTP ${status}).`, { retryAfter });
    }
    if (status === 413) {
      const fix = "Raise its body limit, or in a team use pass: pointer.";
      return new WaybillError("AGENT_REFUSED", `${name} refused the message as too large (HTTP 413). ${fix}`);
    }
    if (status >= 500) return new WaybillError("OUTCOME_UNKNOWN", `${name} answered HTTP ${status}.`);
    return new WaybillError("AGENT_REFUSED", `${name} answered HTTP ${status}. Check its address and its kind.`);
  }

  #inflow(response: Reply): Inflow {
    const { name, limits, memory } = this.#options;
    const { body, behalf, signal } = response;
    const declared = isStream(response) ? undefined : Number(response.header("content-length"));
    return new Inflow(body, {
      hold: memory && (memory.holdOf(behalf?.task) ?? memory.hold(accountFor(name, behalf))),
      purpose: "reply",
      free: FREE_BYTES,
      declared,
      limit: limits.replyBytes,
      stall: limits.stall,
      signal,
      tooLarge: () => replyTooLarge(name, limits),
      stalled() {
        response.discard();
        return new WaybillError("OUTCOME_UNKNOWN", `${name} stopped in the middle of a reply (limits.stall).`);
      },
    });
  }

  #failure(error: unknown): unknown {
    const { name } = this.#options;
    if (hasCode(error, "AGENT_UNREACHABLE")) return new WaybillError(error.code, `${name} is down: ${error.message}.`);
    if (error instanceof WaybillError) return unreadable(name, error);
    return new WaybillError("OUTCOME_UNKNOWN", `The connection to ${name} broke: ${messageOf(error)}.`);
  }
}

/** What an error's body says. A long one gives a whole field or line, since a cut could leave half of a secret. */
function wordsOf(body: unknown): string | undefined {
  const text = (typeof body === "string" ? body : isContainer(body) ? toJson(body) : "").trim();
  const isPage = /^<(!doctype html|html)/i.test(text);
  const pieces = isPage
    ? [/<title>([^<]*)</i.exec(text)?.[1]]
    : [text, ...MESSAGE_FIELDS.map((path) => valueAt(body, path)), text.split("\n", 1)[0]];
  return pieces.find((piece): piece is string => typeof piece === "string" && piece.length <= MAX_WORDS);
}

/** Ends every line with LF. The parser would hold back an event that ends in CR until the next byte came. */
function lineDecoder(): (chunk: Uint8Array) => string {
  const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: false });
  let afterReturn = false;
  return (chunk) => {
    const piece = attempt(() => decoder.decode(chunk, { stream: true }));
    if (piece === undefined) throw notUtf8();
    const rest = afterReturn && piece.startsWith("\n") ? piece.slice(1) : piece;
    if (piece !== "") afterReturn = piece.endsWith("\r");
    return rest.replace(/\r\n?/g, "\n");
  };
}

/** Whose share of memory a reply takes, unless it is for a task. */
export function accountFor(agent: string, behalf: OnBehalfOf | undefined): string {
  return behalf?.caller ?? `(${agent})`;
}

export function isStream(response: HttpResponse): boolean {
  return response.header("content-type")?.toLowerCase().includes("text/event-stream") === true;
}

/** The error for a reply that could not be parsed. */
export function unreadable(agent: string, error: unknown): unknown {
  if (!hasCode(error, "PARSE_ERROR", "JSON_TOO_DEEP", "JSON_TOO_LARGE")) return error;
  const code = error.code === "JSON_TOO_LARGE" ? "REPLY_TOO_LARGE" : "INVALID_AGENT_RESPONSE";
  return new WaybillError(code, `${agent} gave a reply that we can't read. ${error.message}`);
}

export function replyTooLarge(agent: string, { replyBytes }: Pick<Limits, "replyBytes">): WaybillError {
  return new WaybillError("REPLY_TOO_LARGE", `The reply of ${agent} is over ${replyBytes} bytes (limits.replyBytes).`);
}
