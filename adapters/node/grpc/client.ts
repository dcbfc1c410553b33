/**
 * Carries a JSON-RPC request of A2A over gRPC, and gives the reply as HTTP would. It lies below an agent's `Link`, so
 * credentials, the address guard, limits and the reading of replies are those of the other bindings.
 */
import type { OutgoingHttpHeaders } from "node:http2";
import { utf8 } from "../../../protocol/encoding.ts";
import { isErrorCode, WaybillError } from "../../../protocol/errors.ts";
import { valueAt } from "../../../protocol/json.ts";
import { OWN_JSON, parseJsonInTurns } from "../../../protocol/json-text/parse.ts";
import { textPieces } from "../../../protocol/json-text/write.ts";
import type { GrpcCall, HttpRequest, HttpResponse } from "../../../src/io/http.ts";
import type { Channels } from "./channels.ts";
import { Unencodable } from "./encode.ts";
import { CONNECTION_HEADERS, frameOf, GRPC_HEADERS, isGrpc } from "./frames.ts";
import { GrpcReply } from "./reply.ts";
import { isMethod, METHODS, type MethodName, SERVICE_PATH } from "./schema.ts";
import type { Status, StatusCode } from "./status.ts";

/** Proxies and libraries give these when a connection breaks, also in the middle of the work. */
const BREAKS: StatusCode[] = ["UNAVAILABLE", "CANCELLED", "DEADLINE_EXCEEDED"];
const REFUSALS: Partial<Record<StatusCode, number>> = {
  UNAUTHENTICATED: 401,
  PERMISSION_DENIED: 403,
  RESOURCE_EXHAUSTED: 429,
};
/** The names of the errors that an agent may give without an `ErrorInfo`. */
const REASONS: Partial<Record<StatusCode, string>> = { UNIMPLEMENTED: "METHOD_NOT_FOUND", NOT_FOUND: "TASK_NOT_FOUND" };

export async function sendGrpc(channels: Channels, request: HttpRequest, call: GrpcCall): Promise<HttpResponse> {
  const { url, signal } = request;
  const { method, frame } = await encode(request, call);
  const scheme = call.isSecure || url.protocol === "https:" ? "https" : "http";
  const origin = new URL(`${scheme}://${url.hostname}:${call.port}`);
  for (let isRetry = false; ; isRetry = true) {
    const stream = await channels.open(origin, headersFor(method, request), signal);
    const reply = new GrpcReply(stream, call, signal);
    stream.end(frame);
    const response = responseOf(reply, method, call);
    await response.catch(() => {});
    if (!reply.isRefused) return response;
    // A server refuses the streams that cross its goodbye, so a new connection may well serve.
    if (isRetry) throw new WaybillError("AGENT_UNREACHABLE", "it takes no new calls over gRPC");
  }
}

async function encode({ body = "" }: HttpRequest, { agent }: GrpcCall) {
  const rpc = await parseJsonInTurns(String(body), OWN_JSON);
  const method = valueAt(rpc, ["method"]);
  if (!isMethod(method)) throw new TypeError("gRPC carries only the methods of A2A 1.0.");
  const frame = await frameOf(METHODS[method].request, valueAt(rpc, ["params"]) ?? {}).catch((error: unknown) => {
    if (!(error instanceof Unencodable)) throw error;
    const fix = "Send that value in another form, such as a string, or let the agent offer JSON-RPC.";
    throw new WaybillError(
      "AGENT_REFUSED",
      `${agent} is reached over gRPC, which can't carry ${error.message}. ${fix}`,
    );
  });
  return { method, frame };
}

function headersFor(method: MethodName, request: HttpRequest): OutgoingHttpHeaders {
  const { host, accept: _, ...headers } = request.headers;
  for (const name of CONNECTION_HEADERS) delete headers[name];
  const target = { ":method": "POST", ":path": `${SERVICE_PATH}/${method}`, ...(host && { ":authority": host }) };
  return { ...headers, ...GRPC_HEADERS, te: "trailers", ...target };
}

/** Only the first message, or the lack of one, shows whether a call was refused. */
async function responseOf(reply: GrpcReply, method: MethodName, call: GrpcCall): Promise<HttpResponse> {
  const type = METHODS[method].response;
  const messages = reply.messages(type);
  const first = await messages.next();
  if (first.done) return refusalOf(reply, call);
  const isStream = type === "StreamResponse";
  const [before, after] = isStream ? ['data: {"result":', "}\n\n"] : ['{"result":', "}"];
  const body = async function* (): AsyncGenerator<Uint8Array> {
    try {
      for (let next: IteratorResult<string> = first; !next.done; next = await messages.next()) {
        for (const piece of textPieces(before + next.value + after)) yield utf8(piece);
      }
      const status = statusOf(reply);
      if (status.code === "OK") return;
      if (!isStream || isBreak(status)) throw broken(status, call);
      yield utf8(`data: ${errorJson(status)}\n\n`);
    } finally {
      await messages.return(undefined);
    }
  };
  return {
    status: 200,
    header: headersOf(reply, isStream ? "text/event-stream" : "application/json"),
    body: body(),
    discard() {
      reply.discard();
      messages.return(undefined).catch(() => {});
    },
  };
}

function refusalOf(reply: GrpcReply, call: GrpcCall): HttpResponse {
  const { metadata } = reply;
  const answer = (status: number, json: string): HttpResponse => ({
    status,
    header: headersOf(reply, "application/json"),
    body: (async function* () {
      yield utf8(json);
    })(),
    discard() {},
  });
  const httpStatus = Number(metadata[":status"]);
  if (!reply.status && httpStatus >= 300) return answer(httpStatus, "{}");
  if (!reply.status && httpStatus && !isGrpc(metadata["content-type"])) {
    throw new WaybillError("INVALID_AGENT_RESPONSE", `${call.agent} does not answer in gRPC on port ${call.port}.`);
  }
  const status = statusOf(reply);
  if (status.code === "OK")
    throw new WaybillError("OUTCOME_UNKNOWN", `${call.agent} ended its reply without a result.`);
  if (isBreak(status)) throw broken(status, call);
  return answer(httpStatusOf(status), errorJson(status));
}

/** A reply's metadata, less what describes a body that is no longer there. */
function headersOf({ metadata }: GrpcReply, contentType: string): HttpResponse["header"] {
  return (name) => {
    if (name === "content-type") return contentType;
    return name.startsWith("content-") || name === "location" ? undefined : metadata[name]?.toString();
  };
}

function statusOf({ status }: GrpcReply): Status {
  if (status) return status;
  throw new Error("its stream ended without a status");
}

function isBreak({ code, info }: Status): boolean {
  return BREAKS.includes(code) && info?.domain !== "waybill";
}

function broken({ code, message }: Status, { agent }: GrpcCall): WaybillError {
  return new WaybillError("OUTCOME_UNKNOWN", `${agent} ended the call with ${code}${message ? `: ${message}` : "."}`);
}

function httpStatusOf({ code, message, info }: Status): number {
  // A gateway like ours names its error, and so the status that it would have over HTTP.
  if (info?.domain === "waybill" && isErrorCode(info.reason)) return new WaybillError(info.reason, message).status;
  // gRPC's libraries give one code for a request that is too large and for such a reply, which comes after the work.
  if (code === "RESOURCE_EXHAUSTED" && /larger than|too large|exceeds maximum size/i.test(message)) return 500;
  return REFUSALS[code] ?? 500;
}

function errorJson({ code, message, info }: Status): string {
  return JSON.stringify({ error: { message: message || code, details: [{ reason: info?.reason ?? REASONS[code] }] } });
}
