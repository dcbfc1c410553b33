import { fromUtf8 } from "../../protocol/encoding.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { valueAt } from "../../protocol/json.ts";
import { atMost, readBody } from "../../src/io/body.ts";
import { type HttpResponse, secondsToWait } from "../../src/io/http.ts";

const MAX_ERROR_BYTES = 65_536;
/** With every 5xx, these are the statuses that OpenAI's own clients try again. */
const RETRYABLE = [408, 409, 429];
/** llama.cpp goes on to quote the model, whose words must reach a caller only through the guardrails. */
const QUOTES_MODEL = /^(Failed to parse (?:input at pos \d+|tool call arguments as JSON)):.*/s;
/** In the words of llama.cpp, and of OpenAI and vLLM. */
const OVER_CONTEXT = /exceeds the available context size|maximum context length/;
/** llama.cpp says this with status 500. */
const UNSUPPORTED_INPUT = /input is not supported/;

/** The message of an error in any of the servers' forms, which may also come within a reply of status 200. */
function errorTextIn(body: unknown): string | undefined {
  if (Array.isArray(body)) return errorTextIn(body[0]);
  const error = valueAt(body, ["object"]) === "error" ? body : valueAt(body, ["error"]);
  if (!error) return undefined;
  const message = typeof error === "string" ? error : valueAt(error, ["message"]);
  return typeof message === "string" ? message.replace(QUOTES_MODEL, "$1.") : JSON.stringify(error);
}

/** A failure that the server has put into words. */
export interface Failure {
  status: number;
  /** The server's own message. */
  errorText: string;
  error: WaybillError;
}

/** Returns the failure that a reply of status 200 reports, or a chunk of one. */
export function failureIn(body: unknown, name: string): Failure | undefined {
  const errorText = errorTextIn(body);
  if (errorText === undefined) return undefined;
  const error = new WaybillError("MODEL_UNAVAILABLE", `${name} failed within its reply. It said: ${errorText}`);
  return { status: 200, errorText, error };
}

export async function readFailure(response: HttpResponse, name: string): Promise<Failure> {
  const { status } = response;
  const body: unknown = await readBody(response.body, atMost(MAX_ERROR_BYTES))
    .then((bytes) => JSON.parse(fromUtf8(bytes)))
    .catch(() => undefined);
  const errorText = errorTextIn(body) ?? (body === undefined ? "" : JSON.stringify(body));
  const isOutOfCredit = valueAt(body, ["error", "code"]) === "insufficient_quota";
  const lasting = isOutOfCredit ? "Its account has no credit." : adviceOnInput(errorText);
  const isRetryable = !lasting && isTemporary(status);
  // The answer to a wrong key quotes part of it.
  const said = errorText && status !== 401 ? ` It said: ${errorText}` : "";
  const message = `${name} answered HTTP ${status}. ${lasting ?? adviceFor(status)}${said}`;
  const retryAfter = secondsToWait(response);
  return {
    status,
    errorText,
    error: new WaybillError(isRetryable ? "MODEL_UNAVAILABLE" : "MODEL_REFUSED", message, { retryAfter }),
  };
}

function isTemporary(status: number): boolean {
  return RETRYABLE.includes(status) || (status >= 500 && status !== 501);
}

/** Returns advice if the server has said that the model can't take this input. */
function adviceOnInput(errorText: string): string | undefined {
  if (UNSUPPORTED_INPUT.test(errorText)) return "Send it only text, or list a model after it that takes this input.";
  if (!OVER_CONTEXT.test(errorText)) return undefined;
  return "The input does not fit its context. Give it a larger one, send less, or lower maxResultLength or memory.turns.";
}

function adviceFor(status: number): string {
  if (status === 401 || status === 403) return "Check its key.";
  if (status === 404 || status === 405 || status < 400) return "Check its name, and its url, which mostly ends in /v1.";
  if (status === 501) return "Check that its server was started for this use.";
  if (isTemporary(status)) return "Try later, or list another model after it.";
  return "Check its params, and that the model takes this much input, and tools if it has any.";
}

/** Maps an error of the link to `MODEL_REFUSED` or `MODEL_UNAVAILABLE`. A request to a model is safe to repeat. */
export function asModelFailure(error: unknown): unknown {
  if (!(error instanceof WaybillError) || error.code.startsWith("MODEL_")) return error;
  const advice = error.code === "AGENT_UNREACHABLE" ? " Check its url, and that its server runs." : "";
  const isFinal = error.code === "REPLY_TOO_LARGE" || error.code === "AGENT_REFUSED";
  return new WaybillError(isFinal ? "MODEL_REFUSED" : "MODEL_UNAVAILABLE", messageOf(error) + advice);
}
