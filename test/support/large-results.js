import { expect } from "vitest";
import { mcpLibrary } from "./mcp-library.js";

export const bytesOf = (value) => Buffer.byteLength(JSON.stringify(value));
export const text = (words) => ({ type: "text", text: words });
export const taskIdOf = (preview) => preview._meta["waybill/preview"].taskId;
export const read = (client, args) => client.callTool({ name: "waybill__read", arguments: args });

/** A server whose tool `give` returns the result that `results` has under the argument `name`. `typed` has a schema. */
export function givingServer(results, options) {
  const inputSchema = { type: "object" };
  const outputSchema = { type: "object", required: ["rows"] };
  const methods = {
    "tools/list": () => ({
      tools: [
        { name: "give", inputSchema },
        { name: "typed", inputSchema, outputSchema },
      ],
    }),
    "tools/call": (params) => results[params.arguments.name],
  };
  return mcpLibrary("big", { ...options, methods });
}

/** Follows `next` to the end. It gives each page's data and `_meta`, having checked its size. */
export async function pagesFrom(client, first, size) {
  const pages = [];
  for (let args = first; args; ) {
    const page = await read(client, args);
    expect(page.isError, page.content[0].text).toBeUndefined();
    expect(bytesOf(page)).toBeLessThanOrEqual(size);
    const [{ text: data }, { text: words }] = page.content;
    const meta = page._meta["waybill/page"];
    expect(words).toContain(meta.next ? JSON.stringify(meta.next) : "the last page");
    pages.push({ data, ...meta });
    args = meta.next;
  }
  return pages;
}

export async function textFrom(client, first, size) {
  return (await pagesFrom(client, first, size)).map(({ data }) => data).join("");
}
