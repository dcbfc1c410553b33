import { afterEach, expect, test, vi } from "vitest";
import { nodePlatform } from "../../../adapters/node/platform.ts";
import { Lessons } from "../../../src/agents/search/lessons.ts";
import { parseConfig } from "../../../src/config/parse.ts";
import { Documents } from "../../../src/io/documents.ts";
import { later } from "../../support/cleanup.js";

const DAY = 86_400_000;
const { store } = await nodePlatform().open(
  parseConfig({ store: "sqlite::memory:", agents: { echo: { run: () => "" } } }),
  () => {},
);
later(() => store.close());

/** One of several processes on the store. */
function node() {
  const methods = ["get", "list", "commit", "sweep"].map((name) => [name, store.documents[name].bind(store.documents)]);
  return new Lessons(new Documents({ ...Object.fromEntries(methods), isShared: true }));
}

afterEach(() => vi.useRealTimers());

async function teach(principal, tool, query) {
  await node().noteSearch(principal, query);
  await node().teach(principal, tool, await node().latestSearch(principal));
}

const countsOf = async (principal) => [...(await node().of(principal))].map(([tool, { count }]) => [tool, count]);

test("a search on one node teaches once, though calls on two others use it", async () => {
  await node().noteSearch("ann", "zebu");
  const search = await node().latestSearch("ann");
  await Promise.all(["one", "other"].map((tool) => node().teach("ann", tool, search)));
  expect(await countsOf("ann")).toHaveLength(1);
  expect(await countsOf("ann/bob")).toEqual([]);
});

test("a search expires after ten minutes, and each lesson after thirty days", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  await teach("bob", "tool", "zebu");
  vi.advanceTimersByTime(11 * 60_000);
  expect(await node().latestSearch("bob")).toBeUndefined();
  vi.advanceTimersByTime(20 * DAY);
  await teach("bob", "tool", "yak");
  expect(await countsOf("bob")).toEqual([["tool", 2]]);
  vi.advanceTimersByTime(20 * DAY);
  expect(await countsOf("bob")).toEqual([["tool", 1]]);
  vi.advanceTimersByTime(20 * DAY);
  expect(await countsOf("bob")).toEqual([]);
});

test("past 1,000 tools, the one that was taught longest ago is forgotten", async () => {
  for (let count = 0; count <= 1000; count++) await teach("eve", `tool${count}`, "zebu");
  expect((await countsOf("eve")).sort()).toEqual(Array.from({ length: 1000 }, (_, at) => [`tool${at + 1}`, 1]).sort());
});
