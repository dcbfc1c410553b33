import { GetTaskRequest, Message, SendMessageRequest, Task } from "@a2a-js/sdk";
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Client as LegacyClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as LegacyTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { later } from "./cleanup.js";
import { postJson } from "./http.js";

export const ERAS = ["modern", "legacy"];

export const bearer = (key) => (key ? { authorization: `Bearer ${key}` } : {});

/** An official MCP client: the SDK's version 2 pinned to 2026-07-28, or its version 1. */
export async function mcpClient(url, { era = "modern", key, ...options } = {}) {
  const info = { name: "test", version: "1.0.0" };
  const transport = new (era === "modern" ? StreamableHTTPClientTransport : LegacyTransport)(new URL(url), {
    requestInit: { headers: bearer(key) },
  });
  const client =
    era === "modern"
      ? new Client(info, { versionNegotiation: { mode: { pin: "2026-07-28" } }, ...options })
      : new LegacyClient(info, options);
  await client.connect(transport);
  later(() => client.close());
  return client;
}

/** A user's message. `content` is text or parts; `skill` goes in the metadata. */
export function message(content, { skill, metadata, ...fields } = {}) {
  return {
    messageId: crypto.randomUUID(),
    role: "ROLE_USER",
    parts: typeof content === "string" ? [{ text: content }] : content,
    metadata: skill ? { ...metadata, "waybill/skill": skill } : metadata,
    ...fields,
  };
}

/** The official A2A client for the card below `base`, taking and giving wire JSON. `sdk` is the client itself. */
export async function a2aClient(base, { key } = {}) {
  const fetchImpl = (url, init) => fetch(url, { ...init, headers: { ...init?.headers, ...bearer(key) } });
  const factory = new ClientFactory({
    transports: [new JsonRpcTransportFactory({ fetchImpl })],
    cardResolver: new DefaultAgentCardResolver({ fetchImpl }),
  });
  const sdk = await factory.createFromUrl(`${base}/`);
  return {
    sdk,
    async send(content, { configuration, ...fields } = {}) {
      const reply = await sdk.sendMessage(
        SendMessageRequest.fromJSON({ message: message(content, fields), configuration }),
      );
      return "status" in reply ? Task.toJSON(reply) : Message.toJSON(reply);
    },
    get: async (id) => Task.toJSON(await sdk.getTask(GetTaskRequest.fromJSON({ id }))),
  };
}

/** One JSON-RPC request without an SDK. It gives the whole response. */
export async function rpc(url, method, params, headers) {
  return (await postJson(url, { jsonrpc: "2.0", id: 1, method, params }, headers)).json();
}

export const textOf = (task) => task.artifacts.flatMap(({ parts }) => parts.flatMap(({ text }) => text ?? [])).join("");
