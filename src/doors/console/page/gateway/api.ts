/** The page's client for the gateway. A key or a token stays in this tab, and is sent only in a header. */
import { valueAt } from "../../../../../protocol/json.ts";
import { fromJson, toJson } from "../../../../../protocol/json-text/number.ts";
import { accessToken, BASE, isSignedIn } from "./oauth.ts";

const KEY_ITEM = `waybill ${BASE.pathname}`;
const CHANGE_TIMEOUT_MS = 20_000;
const NO_ANSWER = "The gateway does not answer.";

export class ApiError extends Error {
  /** 0 if there was no answer. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

export const adminKey = {
  get: () => sessionStorage.getItem(KEY_ITEM),
  set: (key: string) => sessionStorage.setItem(KEY_ITEM, key),
  forget: () => sessionStorage.removeItem(KEY_ITEM),
};

export function hasCredential(): boolean {
  return adminKey.get() !== null || isSignedIn();
}

export async function get<Reply>(address: string, signal?: AbortSignal): Promise<Reply> {
  return jsonOf(await request(address, { signal }));
}

export function post<Reply>(address: string, body: object = {}): Promise<Reply> {
  return change(address, { method: "POST", body: toJson(body) });
}

export function remove(address: string): Promise<void> {
  return change(address, { method: "DELETE" });
}

/** The events of one of our own streams, each of which is one line of JSON. With a body, it is a POST. */
export async function* stream<Event>(address: string, signal: AbortSignal, body?: object): AsyncGenerator<Event> {
  const response = await request(address, { signal, ...(body && { method: "POST", body: toJson(body) }) });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  const read = () => reader?.read().catch(noAnswer);
  let unread = "";
  for (let chunk = await read(); chunk?.value !== undefined; chunk = await read()) {
    const [rest = "", ...lines] = chunk.value.split("\n");
    unread += rest;
    for (const next of lines) {
      if (unread.startsWith("data:")) yield fromJson(unread.slice("data:".length));
      unread = next;
    }
  }
}

async function change<Reply>(address: string, init: RequestInit): Promise<Reply> {
  try {
    return await jsonOf(await request(address, { ...init, signal: AbortSignal.timeout(CHANGE_TIMEOUT_MS) }));
  } catch (error) {
    throw hasStatus(error, 0)
      ? new ApiError(0, `${NO_ANSWER} It may have done this even so: look before you repeat it.`)
      : error;
  }
}

async function jsonOf<Reply>(response: Response): Promise<Reply> {
  return fromJson((await response.text().catch(noAnswer)) || "null");
}

async function request(address: string, init: RequestInit): Promise<Response> {
  const key = adminKey.get();
  const response = await (key === null && isSignedIn() ? sendAsPerson(address, init) : send(address, init, key));
  if (response.ok) return response;
  const body: unknown = await response.json().catch(() => undefined);
  const detail = valueAt(body, ["detail"]) ?? valueAt(body, ["error", "message"]);
  if (typeof detail === "string") throw new ApiError(response.status, detail);
  // A proxy answers for a gateway that it has lost.
  throw response.status >= 502 ? new ApiError(0, NO_ANSWER) : new ApiError(response.status, `HTTP ${response.status}.`);
}

async function sendAsPerson(address: string, init: RequestInit): Promise<Response> {
  const token = await accessToken();
  const response = token && (await send(address, init, token));
  if (response && response.status !== 401) return response;
  const renewed = token && (await accessToken(token));
  if (!renewed) throw new ApiError(401, "Your sign-in has ended. Sign in again.");
  return send(address, init, renewed);
}

function send(address: string, init: RequestInit, credential: string | null): Promise<Response> {
  const headers = new Headers({ "content-type": "application/json", "a2a-version": "1.0" });
  if (credential) headers.set("authorization", `Bearer ${credential}`);
  return fetch(new URL(address, BASE), { ...init, headers, cache: "no-store" }).catch(noAnswer);
}

function noAnswer(): never {
  throw new ApiError(0, NO_ANSWER);
}
