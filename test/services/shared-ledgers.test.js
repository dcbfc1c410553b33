import { expect, test } from "vitest";
import { PostgresDriver } from "../../adapters/node/postgres/driver.ts";
import { SqlStore } from "../../adapters/sql/store.ts";
import { later } from "../support/cleanup.js";
import { emptyDatabase } from "./support/database.js";

async function stores(count) {
  const url = await emptyDatabase();
  const open = async () => {
    const store = await SqlStore.open(await PostgresDriver.open(url));
    later(() => store.close());
    return store;
  };
  return Promise.all(Array.from({ length: count }, open));
}

const increment = async (shelves) => {
  const shelf = shelves.shelf("count");
  await shelf.put("n", ((await shelf.get("n")) ?? 0) + 1);
};

test("revisions that race all count", async () => {
  const all = await stores(3);
  await Promise.all([...all, ...all, ...all].map(({ ledgers }) => ledgers.revise("count", increment)));
  expect(await all[0].shelf("count").get("n")).toBe(9);
});

test("a node that stalls in a revision holds up no other, and writes nothing stale", async () => {
  const [slow, quick] = await stores(2);
  let runs = 0;
  await slow.ledgers.revise("count", async (shelves) => {
    await increment(shelves);
    await shelves.shelf("count").put(`run ${++runs}`, "\u0000 \\ é");
    if (runs === 1) await quick.ledgers.revise("count", increment);
  });
  expect(Object.fromEntries(await quick.shelf("count").all())).toEqual({ n: 2, "run 2": "\u0000 \\ é" });
});

test("a sweep deletes the brief documents whose time is over, and no others", async () => {
  const [store] = await stores(1);
  for (const kind of ["brief/note", "lasting"]) {
    for (const until of [5, 20]) await store.shelf(kind).put(`until ${until}`, { until });
  }
  await store.ledgers.sweep(10);
  expect([...(await store.shelf("brief/note").all()).keys()]).toEqual(["until 20"]);
  expect((await store.shelf("lasting").all()).size).toBe(2);
});
