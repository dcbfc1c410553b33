import stripJsonComments from "strip-json-comments";
import { expect, test } from "vitest";
import { trailSchema } from "../../protocol/handle/trail.ts";
import { KEY } from "../../protocol/metadata.ts";
import { readDirective } from "../../src/dispatch/handover/directive.ts";
import { briefSchema } from "../../src/dispatch/metadata.ts";
import { SNIPPETS, snippetsWith } from "./pages.js";
import { configOf } from "./settings.js";
import { NOT_RUN_HERE, RUN } from "./snippets.js";

const entries = [...Object.values(RUN), ...NOT_RUN_HERE];
const listed = new Set(entries.flatMap(([page, phrase]) => snippetsWith(page, phrase)));
const written = (languages) => SNIPPETS.filter((snippet) => languages.test(snippet.language) && !listed.has(snippet));
const yaml = written(/^ya?ml$/);
const json = written(/^jsonc?$/);

test.each(yaml)("the YAML at $place is a configuration", (snippet) => {
  expect(configOf(snippet).listen).toBeDefined();
});

test("a slip in an excerpt is still found", () => {
  const excerpt = { place: "page", code: "agents: { team: { fork: [a, b], wiat: 1 } }" };
  expect(() => configOf(excerpt)).toThrow(/wiat/);
});

test.each(json)("the JSON at $place is well formed, and fits its schema if it has one", (snippet) => {
  const { code, language } = snippet;
  const value = JSON.parse(language === "jsonc" ? stripJsonComments(code, { trailingCommas: true }) : code);
  expect(Object.values(KEY)).toEqual(expect.arrayContaining(code.match(/(?<=")waybill\/\w+(?=":)/g) ?? []));
  if (value[KEY.handoff]) readDirective(value[KEY.handoff], "the page");
  if (value[KEY.context]) briefSchema.parse(value[KEY.context]);
  if (value.handoffs) trailSchema.parse(value);
  const servers = value.mcpServers ?? value.servers;
  if (servers && !servers.waybill) configOf(snippet);
});

test("every other snippet is run, or is listed with its reason in snippets.js", () => {
  const known = new Set([...listed, ...yaml, ...json]);
  expect(SNIPPETS.filter((snippet) => !known.has(snippet)).map(({ place }) => place)).toEqual([]);
});

test("the lists name no snippet that is gone", () => {
  expect(entries.filter(([page, phrase]) => snippetsWith(page, phrase).length === 0)).toEqual([]);
});
