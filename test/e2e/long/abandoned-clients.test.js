import { expect, test, vi } from "vitest";
import { gateway } from "../../support/gateway.js";
import { mcpLibrary } from "../../support/mcp-library.js";
import { bareSession, listener } from "../../support/mcp-listeners.js";

const eventually = (check) => vi.waitFor(check, { timeout: 20_000 });

test("500 abandoned sessions leave nothing behind", { timeout: 120_000 }, async () => {
  const a = await mcpLibrary("a");
  const limits = { subscriptions: 1000, sessionIdle: "1s" };
  const { url } = await gateway({ agents: { a: { mcp: a.url } }, limits });
  const uris = Array.from({ length: 999 }, (_, index) => `doc://${index}`);
  async function abandon(uri, index) {
    const session = await bareSession(`${url}/mcp`);
    expect((await session.subscribe(uri)).result).toEqual({});
    if (index % 2) await (await session.send("GET")).body.cancel();
  }
  for (let at = 0; at < 500; at += 20) await Promise.all(uris.slice(at, at + 20).map(abandon));
  // In a cluster, the node that opens a session's stream subscribes anew.
  expect(a.asked("resources/subscribe").length).toBeGreaterThanOrEqual(500);
  await eventually(() => expect(a.asked("resources/unsubscribe")).toHaveLength(a.asked("resources/subscribe").length));

  // A listener and its 999 subscriptions take all the room that there is.
  const { subscription } = await listener(`${url}/mcp`, { uris });
  expect(subscription.honoredFilter.resourceSubscriptions).toHaveLength(999);
});
