/** Where calls go when no `baseUrl` is configured. A document never sends them away from an origin that is. */
import { attempt } from "../../../protocol/errors.ts";
import { valueAt } from "../../../protocol/json.ts";
import { onServer } from "../../../src/io/outbound/redirects.ts";
import { withoutLogin } from "../../../src/io/outbound/url-login.ts";
import type { Servers } from "../document/document.ts";
import { PATH_VARIABLE } from "../operation.ts";

/** A service behind a proxy knows itself by such a name. */
const INNER_HOST = /^[^.]+$|^[\d.]+$|\.(local|localhost|internal)$/;

/** The API's address, by the document's `servers`. `document` is where that was read. */
export function homeOf(servers: Servers, document: URL): URL {
  const named = urlsOf(servers ?? [{ url: "/" }], document);
  const isFile = document.protocol === "file:";
  const inner = named.find(({ hostname }) => INNER_HOST.test(hostname));
  const home = isFile ? named[0] : (at(document, named) ?? (inner && new URL(document.origin + inner.pathname)));
  if (home) return home;
  throw new Error(
    named[0]
      ? `it names another server. If that is right, set baseUrl: ${named[0].href}`
      : "it names no server. Set baseUrl",
  );
}

/** The address of an operation, which may have `servers` of its own. */
export function serverOf(servers: Servers, home: URL): URL {
  const named = urlsOf(servers ?? [{ url: home.href }], home);
  const server = at(home, named);
  if (server) return server;
  throw new Error(`it is on another server. Add an agent with baseUrl: ${named[0]?.href ?? "URL"}`);
}

function at(home: URL, urls: URL[]): URL | undefined {
  return urls.map((url) => onServer(home, url)).find(Boolean);
}

function urlsOf(servers: NonNullable<Servers>, base: URL): URL[] {
  return servers.flatMap(({ url, variables }) => {
    const filled = url.replace(PATH_VARIABLE, (whole, name) => String(valueAt(variables, [name, "default"]) ?? whole));
    const whole = base.protocol === "file:" ? filled.replace(/^\/\//, "https://") : filled;
    const server = whole.includes("{") ? undefined : attempt(() => withoutLogin(new URL(whole || "/", base)));
    return server && /^https?:$/.test(server.protocol) ? server : [];
  });
}
