import { buffer } from "node:stream/consumers";
import { listen } from "./http.js";

export const string = { type: "string" };

/** An OpenAPI 3.1 document. `operations` maps "METHOD /path" to an operation. */
export function documentOf(operations, more) {
  const paths = {};
  for (const [line, operation] of Object.entries(operations)) {
    const [method, path] = line.split(" ");
    paths[path] = { ...paths[path], [method.toLowerCase()]: operation };
  }
  return { openapi: "3.1.0", info: { title: "Shop", version: "1" }, paths, ...more };
}

export const parameter = (location, name, schema = string, more) => ({ in: location, name, schema, ...more });

export const body = (mediaType, schema, more) => ({ required: true, content: { [mediaType]: { schema, ...more } } });

/**
 * A stand-in for an HTTP API, which keeps its `requests` and serves `files` by their paths. `replies` maps a path to a
 * function of the response. Any other path gets an empty object.
 */
export async function httpApi(files = {}, replies = {}) {
  const [requests, reads] = [[], []];
  const server = await listen(async (incoming, response) => {
    const { method, url, headers } = incoming;
    const path = url.replace(/\?.*/, "");
    const request = { method, url, headers, body: await buffer(incoming) };
    (path in files ? reads : requests).push(request);
    if (path in replies) return replies[path](response, request);
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(files[path] ?? {}));
  });
  return { ...server, files, requests, reads, last: () => requests.at(-1) };
}
