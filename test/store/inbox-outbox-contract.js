import { describe, expect, test, vi } from "vitest";
import { claim, LONG, offer, PATIENT, reserve } from "./inbox-contract.js";

/** What every `Outbox` must do. `open` gives one empty inbox, as two gateways see it. */
export function outboxContract(open) {
  const waiting = async (outbox) => (await outbox.unpublished(99, { wait: 0 })).items;
  const idsOf = (items) => items.map(({ id }) => id);
  const receipts = (items, from, partition = "a") =>
    items.map(({ id, change }, index) => ({ id, change, partition, position: from + index }));

  /** An inbox whose items are all at partition `a`, from position 0. */
  async function published(count) {
    const [store] = await open();
    const outbox = store.outbox();
    for (let made = 0; made < count; made++) await offer(store);
    await outbox.acquireLock("relay", LONG);
    const items = await waiting(outbox);
    expect(await outbox.record("relay", receipts(items, 0))).toBe(true);
    expect(await waiting(outbox)).toEqual([]);
    return { store, outbox, ids: idsOf(items) };
  }

  describe("an outbox", () => {
    test("gives the turn to one relay, until it yields or runs out, and takes no note from another", async () => {
      const stores = await open();
      const outboxes = stores.map((store) => store.outbox());
      const turns = await Promise.all(outboxes.map((outbox, index) => outbox.acquireLock(`${index}`, LONG)));
      expect(turns.filter(Boolean)).toHaveLength(1);
      const [first, second] = [`${turns.indexOf(true)}`, `${turns.indexOf(false)}`];
      const [outbox] = outboxes;
      await outbox.releaseLock(second);
      expect(await outbox.acquireLock(second, LONG)).toBe(false);
      await outbox.releaseLock(first);
      expect(await outbox.acquireLock(second, 1)).toBe(true);
      await vi.waitUntil(() => outbox.acquireLock(first, LONG), { timeout: 15_000, interval: 5 });

      await offer(stores[1]);
      expect(await outbox.record(second, receipts(await waiting(outbox), 0))).toBe(false);
      expect(await waiting(outbox)).toHaveLength(1);
    });

    test("holds what is offered, first in line first, and wakes a relay that waits", async () => {
      const [store, elsewhere] = await open();
      await reserve(store);
      const woken = store.outbox().unpublished(1, PATIENT);
      const late = await offer(elsewhere, { rank: 2, skill: "svg" });
      expect(await woken).toMatchObject({ items: [{ id: late.id, payload: late.payload, skill: "svg" }], size: 2 });
      const early = await offer(store, { rank: 1 });
      expect(idsOf(await waiting(store.outbox()))).toEqual([early.id, late.id]);
    });

    test("holds an item again when it is delivered again, even if the note of its last offer comes late", async () => {
      const { store, outbox, ids } = await published(1);
      await store.giveBack((await claim(store)).holder);
      const before = await waiting(outbox);
      expect(before).toMatchObject([{ id: ids[0], delivery: 1 }]);
      await claim(store, {}, 1);
      await vi.waitUntil(() => claim(store, { jti: "none" }).then(() => store.hasWork({}, { wait: 0 })), 15_000);
      await outbox.record("relay", receipts(before, 1));
      expect(await waiting(outbox)).toMatchObject([{ id: ids[0], delivery: 2 }]);
    });

    test("takes back what waits outside the broker's spans, and nothing else", async () => {
      const { store, outbox, ids } = await published(5);
      expect(await outbox.reconcile("relay", [{ partition: "a", start: 0, end: 5 }])).toBe(false);
      await claim(store, { jti: ids[0] });
      expect(await outbox.reconcile("relay", [{ partition: "a", start: 2, end: 4 }])).toBe(true);
      expect(idsOf(await waiting(outbox))).toEqual([ids[1], ids[4]]);
      expect(await outbox.reconcile("relay", [{ partition: "b", start: 0, end: 9 }])).toBe(true);
      expect(idsOf(await waiting(outbox))).toEqual(ids.slice(1));
    });

    test("takes back what was at a position that the broker gives again", async () => {
      const { store, outbox, ids } = await published(3);
      await offer(store);
      await outbox.record("relay", receipts(await waiting(outbox), 0, "b"));
      expect(await waiting(outbox)).toEqual([]);
      await offer(store);
      await outbox.record("relay", receipts(await waiting(outbox), 1));
      expect(idsOf(await waiting(outbox))).toEqual(ids.slice(1));
    });
  });
}
