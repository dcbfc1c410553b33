import { describe, expect, test } from "vitest";
import { sleep } from "../../protocol/timers.ts";
import { a2aCaller } from "../support/a2a-callers.js";
import { textOf } from "../support/clients.js";
import { gateway } from "../support/gateway.js";
import { cast } from "../support/model-agents.js";
import { fakeKey, withRefs } from "../support/secrets.js";
import { finish, LATER, PATIENT, puppet, stateOf } from "../support/team-agents.js";

const ID = "3f5a9c1e77b24c1d9e0b";
const bearer = `k7Q${fakeKey()}`;
const [agent, models] = await Promise.all([puppet(), cast()]);
const { url } = await gateway({
  agents: {
    plain: { a2a: agent.url, auth: { bearer } },
    hasty: { a2a: agent.url, timeout: "3s" },
    team: { pipeline: ["plain"] },
    writer: { model: models.model("writer") },
  },
});
const client = await a2aCaller(url, "JSONRPC 1.0");

/** Starts a task, and waits until its caller has the start of the text that `write` gives the agent's turn. */
async function begin(name, write) {
  const { id } = await client.send("go", { skill: name, ...LATER });
  const turn = await write();
  const text = async () => withRefs(textOf({ artifacts: [], ...(await client.get({ id })) }));
  await expect.poll(text, PATIENT).toBe("The id is ");
  return { id, turn, text };
}

const saying = (text) => async () => {
  const turn = await agent.next();
  turn.artifact(`The id is ${text}`);
  return turn;
};

describe("the end of a text that waits at the boundary", () => {
  test.each(["plain__echo", "team__ask"])("is there after %s is canceled", async (skill) => {
    const { id } = await begin(skill, saying(ID));
    expect(textOf(await client.cancel({ id }))).toBe(`The id is ${ID}`);
  });

  test.each(["plain__echo", "team__ask"])("is there when %s is canceled while a whole chunk waits", async (skill) => {
    const { id, turn } = await begin(skill, saying(""));
    turn.artifact("not ", { append: true });
    turn.artifact("known yet", { append: true });
    await expect.poll(async () => textOf(await client.get({ id })), PATIENT).toMatch(/not /);
    await sleep(200);
    expect(textOf(await client.cancel({ id }))).toBe("The id is not known yet");
  });

  test("is there after a model agent is canceled", async () => {
    models.play("writer", { text: ["The id", ` is ${ID}`], ends: "hangs" });
    const { id } = await begin("writer__ask", () => {});
    expect(textOf(await client.cancel({ id }))).toBe(`The id is ${ID}`);
  });

  test("is there after a time-out", async () => {
    const { id, text } = await begin("hasty__echo", saying(ID));
    await expect.poll(async () => stateOf(await client.get({ id })), PATIENT).toBe("FAILED");
    expect(await text()).toBe(`The id is ${ID}`);
  });

  test.each([3, 12])("is a marker after a cancel, if it is the first %i letters of a secret", async (length) => {
    const { id } = await begin("plain__echo", saying(bearer.slice(0, length)));
    expect(textOf(await client.cancel({ id }))).toBe("The id is [stripped:known-secret]");
  });

  test("goes with the rest of its secret, however late that comes", async () => {
    const { turn, text } = await begin("plain__echo", saying(bearer.slice(0, 3)));
    turn.artifact(`${bearer.slice(3)}.`, { append: true });
    finish(turn);
    await expect.poll(text, PATIENT).toBe("The id is [stripped:known-secret:REF].");
  });
});
