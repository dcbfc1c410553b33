import fc from "fast-check";
import { expect, test } from "vitest";
import { Paths } from "../../adapters/openapi/calls/paths.ts";
import { requestFor } from "../../adapters/openapi/calls/request.ts";

const config = { baseUrl: "https://api.example/v2" };
const others = ["/admin", "/users/me", "/users/{u}", "/users/{u}/keys", "/users/{u}/{list}", "/t/{t}/{file}"];
const paths = new Paths([...others.map((path) => ({ method: "POST", path })), { method: "GET", path: "/users/all" }]);
const send = (path, parameters, args, more) =>
  requestFor(
    { method: "POST", path, parameters: parameters.map((one) => ({ argument: one.name, ...one })), ...more },
    args,
    { config, call: {}, paths },
  );
const VALUES = ["a b", ["x", "y"], { k: 1, l: true }];

test.each([
  ["path", "simple", false, "/a%20b", "/x,y", "/k,1,l,true"],
  ["path", "simple", true, "/a%20b", "/x,y", "/k=1,l=true"],
  ["path", "label", false, "/.a%20b", "/.x,y", "/.k,1,l,true"],
  ["path", "label", true, "/.a%20b", "/.x.y", "/.k=1.l=true"],
  ["path", "matrix", false, "/;v=a%20b", "/;v=x,y", "/;v=k,1,l,true"],
  ["path", "matrix", true, "/;v=a%20b", "/;v=x;v=y", "/;k=1;l=true"],
  ["query", "form", false, "?v=a%20b", "?v=x,y", "?v=k,1,l,true"],
  ["query", "form", true, "?v=a%20b", "?v=x&v=y", "?k=1&l=true"],
  ["query", "spaceDelimited", false, "?v=a%20b", "?v=x%20y", "?v=k%201%20l%20true"],
  ["query", "pipeDelimited", false, "?v=a%20b", "?v=x%7Cy", "?v=k%7C1%7Cl%7Ctrue"],
  ["query", "deepObject", true, "?v=a%20b", "?v%5B0%5D=x&v%5B1%5D=y", "?v%5Bk%5D=1&v%5Bl%5D=true"],
  ["header", "simple", false, "a b", "x,y", "k,1,l,true"],
  ["header", "simple", true, "a b", "x,y", "k=1,l=true"],
  ["cookie", "form", false, "v=a%20b", "v=x,y", "v=k,1,l,true"],
  ["cookie", "form", true, "v=a%20b", "v=x; v=y", "k=1; l=true"],
])("in the %s, the style %s with explode %s", async (location, style, explode, ...expected) => {
  const written = async (v) => {
    const { url, headers } = await send(
      location === "path" ? "/{v}" : "/",
      [{ name: "v", in: location, style, explode }],
      { v },
    );
    return { path: url.pathname.slice("/v2".length), query: url.search, header: headers.v, cookie: headers.cookie }[
      location
    ];
  };
  expect(await Promise.all(VALUES.map(written))).toEqual(expected);
});

const nasty = fc.string({ unit: fc.constantFrom(..."./\\?#&=;,%+ \r\n\0[]\"'aé😀", "%2e", "%2F"), maxLength: 8 });
const unlessRefused = (error) => expect(error.code).toBe("INVALID_ARGUMENTS");

test("any text arrives as it was given, in its own place, or is refused", async () => {
  const parameters = [
    { name: "id", in: "path", style: "simple" },
    { name: "q", in: "query", style: "form" },
    { name: "r", in: "query", style: "form", allowReserved: true },
    { name: "c", in: "cookie", style: "form" },
  ];
  const property = fc.asyncProperty(nasty, async (text) => {
    const sending = send("/items/{id}/notes", parameters, { id: text, q: text, r: text, c: text });
    if (["", ".", ".."].includes(text)) return void (await expect(sending).rejects.toThrow("in the path"));
    const { url, headers } = await sending;
    const sent = new URL(url.href);
    expect(sent.pathname.split("/").map(decodeURIComponent)).toEqual(["", "v2", "items", text, "notes"]);
    expect([sent.origin, sent.hash, ...sent.searchParams]).toEqual([
      "https://api.example",
      "",
      ["q", text],
      ["r", text],
    ]);
    expect(headers.cookie.split(/(?<=^c)=|[;\s]/).map(decodeURIComponent)).toEqual(["c", text]);
  });
  await fc.assert(property, { seed: 22, numRuns: 300 });
});

test("the items of a list stay apart, or are refused", async () => {
  const styles = fc.constantFrom(["form", ","], ["spaceDelimited", "%20"], ["pipeDelimited", "%7C"]);
  const property = fc.asyncProperty(fc.array(nasty, { minLength: 1 }), styles, (v, [style, delimiter]) =>
    send("/", [{ name: "v", in: "query", style, explode: false }], { v }).then(
      ({ url }) => void expect(url.search.slice("?v=".length).split(delimiter).map(decodeURIComponent)).toEqual(v),
      (error) => void unlessRefused(error),
    ),
  );
  await fc.assert(property, { seed: 22, numRuns: 200 });
});

test("the runtime's own reader finds any name and text in a form", async () => {
  const property = fc.asyncProperty(nasty, fc.constantFrom("form", "multipart"), async (text, format) => {
    const mediaType = "application/x-www-form-urlencoded";
    const form = { text, [`a"\r\n${text.length}`]: "x" };
    const { body, headers } = await send("/", [], { body: form }, { body: { format, mediaType } });
    const read = await new Response(body, { headers: { "content-type": headers["content-type"] } }).formData();
    expect([read.get("text"), [...read.keys()].length]).toEqual([text, 2]);
  });
  await fc.assert(property, { seed: 22, numRuns: 100 });
});

test.each([
  ["a line break in a header", { in: "header", style: "simple" }, "a\r\nX-Admin: 1"],
  ["a key that is another parameter", { in: "query", style: "form" }, { other: 1 }],
  ["a bracket in a deep key", { in: "query", style: "deepObject" }, { "a][b": 1 }],
  ["a key that is no cookie's name", { in: "cookie", style: "form" }, { "a; b": 1 }],
  ["half of a character", { in: "query", style: "form" }, "\ud800"],
])("%s is refused", async (_, parameter, v) => {
  const parameters = [
    { name: "v", ...parameter },
    { name: "other", in: "query", style: "form" },
  ];
  await expect(send("/", parameters, { v })).rejects.toMatchObject({ code: "INVALID_ARGUMENTS" });
});

test.each([
  ["/users/{v}", "ME", "/users/me"],
  ["/users/{v}", "bob/keys", "/users/{u}/keys"],
  ["/users/{v}", "bob\\keys/", "/users/{u}/keys"],
  ["/users/{v}", "../admin", "/admin"],
  ["/users/bob/{v}", "../ann/keys", "/users/{u}/keys"],
  ["/t/acme/{v}", "../other/a.txt", "/t/{t}/{file}"],
])("%s with %j is refused, since a server may route it to %s", async (path, v, other) => {
  await expect(send(path, [{ name: "v", in: "path", style: "simple" }], { v })).rejects.toThrow(`POST ${other}.`);
});

test.each([
  ["/users/{v}", "all", "/users/all"],
  ["/users/{v}/keys", "bob", "/users/bob/keys"],
  ["/t/acme/{v}", "src/a.js", "/t/acme/src%2Fa.js"],
  ["/t/acme/{v}", 1e21, "/t/acme/1000000000000000000000"],
])("%s with %j is sent", async (path, v, sent) => {
  expect((await send(path, [{ name: "v", in: "path", style: "simple" }], { v })).url.pathname).toBe(`/v2${sent}`);
});

test("a cookie in base64 is sent as it is", async () => {
  expect((await send("/", [{ name: "v", in: "cookie", style: "form" }], { v: "a+/b==" })).headers.cookie).toBe(
    "v=a+/b==",
  );
});
