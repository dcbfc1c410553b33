import { afterEach, expect, test, vi } from "vitest";
import { collection, Documents, expiringCollection } from "../../src/io/documents.ts";

const COUNTS = collection("count");
const OTHERS = collection("other");
const NOTES = expiringCollection("note");

async function increment(transaction) {
  transaction.put(COUNTS, "n", ((await transaction.get(COUNTS, "n")) ?? 0) + 1);
}

/** What every `DocumentStore` must do. `open` gives an empty one, as each of the processes that share it sees it. */
export function documentsContract(open) {
  afterEach(() => vi.useRealTimers());
  const processes = async () => (await open()).map((store) => new Documents(store));

  test("a document is read as it was written, in its own collection alone, until it is deleted", async () => {
    const all = await processes();
    const value = { text: "\u0000 \\ é 😀", list: [1, null] };
    await all[0].put(COUNTS, "a key", value);
    expect([await all.at(-1).get(COUNTS, "a key"), await all.at(-1).get(OTHERS, "a key")]).toEqual([value, undefined]);
    await all.at(-1).delete(COUNTS, "a key");
    expect(await all[0].get(COUNTS, "a key")).toBeUndefined();
  });

  test("pages hold every document once", async () => {
    const [documents] = await processes();
    const keys = ["", "a", "B", "b", "é", "a/b", "a b"];
    await Promise.all([documents.put(OTHERS, "c", 0), ...keys.map((key) => documents.put(COUNTS, key, key))]);
    const pages = [await documents.list(COUNTS, { limit: 1 })];
    while (pages.at(-1).next !== undefined)
      pages.push(await documents.list(COUNTS, { after: pages.at(-1).next, limit: 4 }));
    expect(pages.map(({ entries }) => entries.length)).toEqual([1, 4, 2]);
    expect(pages.flatMap(({ entries }) => entries.map(([, value]) => value)).sort()).toEqual(keys.toSorted());
  });

  test("a collection of more than one page is read whole", async () => {
    const [documents] = await processes();
    await documents.transact(COUNTS, async (transaction) => {
      for (let n = 0; n < 1001; n++) transaction.put(COUNTS, `${n}`, n);
    });
    expect((await documents.all(COUNTS)).size).toBe(1001);
  });

  test("transactions and updates that race all count", async () => {
    const all = await processes();
    const racers = [...all, ...all, ...all];
    await Promise.all(racers.map((documents) => documents.transact(COUNTS, increment)));
    await Promise.all(racers.map((documents) => documents.update(OTHERS, "n", (n = 0) => n + 1)));
    expect([await all[0].get(COUNTS, "n"), await all[0].get(OTHERS, "n")]).toEqual([racers.length, racers.length]);
  });

  test("a transaction that throws writes nothing, and holds up no later one", async () => {
    const [documents] = await processes();
    const failing = documents.transact(COUNTS, async (transaction) => {
      await increment(transaction);
      throw new Error("No.");
    });
    const later = documents.transact(COUNTS, increment);
    await expect(failing).rejects.toThrow("No.");
    await later;
    expect(await documents.get(COUNTS, "n")).toBe(1);
  });

  test("an expired document is gone at once, and a later write sweeps it and no other", async () => {
    const [store] = await open();
    const documents = new Documents(store);
    const [soon, late] = [Date.now() + 30_000, Date.now() + 3_600_000];
    for (const kind of [NOTES, OTHERS]) {
      for (const until of [0, soon, late]) await documents.put(kind, `${until}`, { first: "field", until });
    }
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 61_000 });
    expect([...(await documents.all(NOTES)).keys()]).toEqual([`${late}`]);
    expect(await store.list(NOTES.name, { limit: 9 })).toHaveLength(3);
    await documents.put(NOTES, `${late}`, { until: late });
    expect(await store.list(NOTES.name, { limit: 9 })).toMatchObject([{ key: `${late}` }]);
    expect((await documents.all(OTHERS)).size).toBe(3);
  });
}

/** What a store that several processes share must do as well. */
export function sharedDocumentsContract(open) {
  documentsContract(open);

  test("a process that stalls in a transaction holds up no other, and writes nothing stale", async () => {
    const [slow, quick] = (await open()).map((store) => new Documents(store));
    let runs = 0;
    await slow.transact(COUNTS, async (transaction) => {
      await increment(transaction);
      transaction.put(COUNTS, `run ${++runs}`, "\u0000 \\ é");
      if (runs === 1) await quick.transact(COUNTS, increment);
    });
    expect(Object.fromEntries(await quick.all(COUNTS))).toEqual({ n: 2, "run 2": "\u0000 \\ é" });
  });
}
