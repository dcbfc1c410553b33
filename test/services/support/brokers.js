// A gateway on a broker, and what it must do when any broker fails.
import { writeFileSync } from "node:fs";
import { decodeJwt } from "jose";
import { expect, test } from "vitest";
import { scratchFolder } from "../../support/cleanup.js";
import { textOf } from "../../support/clients.js";
import { waybill } from "../../support/command.js";
import { inboxCaller, plainWorker } from "../../support/inbox.js";
import { nodeGateway } from "../../support/node-gateway.js";
import { randomText } from "../../support/secrets.js";
import { eventually } from "../../support/tool-tasks.js";

export const newName = () => `a${randomText(8)}`;
export const topicOf = (agent) => `waybill.inbox.${agent}`;
export const textsOf = (messages) => messages.map(({ handle }) => decodeJwt(handle).payload.parts[0].text).sort();

/**
 * A gateway with one inbox on a broker, and the agents that `others` gives for its name. `holds` waits until the
 * broker has just these requests.
 */
export async function gatewayOn(broker, inbox = {}, others = () => ({})) {
  const agent = newName();
  const settings = (changed) => ({
    agents: { [agent]: { inbox: { transport: broker.url, ...inbox, ...changed } }, ...others(agent) },
  });
  const gateway = await nodeGateway(settings());
  const read = () => broker.read(topicOf(agent));
  return {
    agent,
    gateway,
    read,
    caller: inboxCaller(gateway.url, agent),
    worker: plainWorker(gateway.url, agent),
    restart: (changed) => gateway.restart(settings(changed)),
    holds: (...texts) => eventually(async () => expect(textsOf(await read())).toEqual(texts.sort())),
    shows: (health) => shows(gateway, agent, health),
    logged: (text) => eventually(() => expect(JSON.stringify(gateway.logs)).toMatch(text)),
  };
}

/** Waits until both lists of agents and the metrics agree on an inbox's health. */
export function shows({ url }, agent, health) {
  return eventually(async () => {
    for (const path of ["/agents", "/admin/agents"]) {
      const { agents } = await (await fetch(url + path)).json();
      expect(agents.find(({ name }) => name === agent)).toMatchObject(health);
    }
    const metrics = await (await fetch(`${url}/metrics`)).text();
    expect(metrics).toContain(`waybill_broker_up{agent="${agent}"} ${Number(health.state === "up")}\n`);
    expect(metrics).toContain(`waybill_agents{agent="${agent}",kind="inbox",state="${health.state}"} 1\n`);
  });
}

/** The exit code of `waybill check`, and what it says of an inbox. */
export async function check(transport) {
  const [agent, cwd] = [newName(), scratchFolder()];
  writeFileSync(`${cwd}/waybill.yaml`, JSON.stringify({ agents: { [agent]: { inbox: { transport } } } }));
  const { code, stdout } = await waybill(["check", "--json"], { cwd }).exit;
  const { level, message } = JSON.parse(stdout).findings.find(({ subject }) => subject === `agents.${agent}`);
  return { code, level, message };
}

/** The broker's `stop` kills it, and its `start` brings it back empty. */
export function outageContract(broker) {
  test("shows with its cause, stops no intake, and ends with all that still waits at the broker", async () => {
    const pools = (agent) => ({
      spare: { inbox: {} },
      alone: { pool: [agent] },
      both: { pool: [agent, "spare"] },
    });
    const { gateway, caller, worker, holds, logged, shows } = await gatewayOn(broker, {}, pools);
    const claimed = await caller.start("claimed");
    await caller.start("waiting");
    await holds("claimed", "waiting");
    await shows({ state: "up" });
    expect(JSON.stringify(gateway.logs)).not.toContain('"warn"');

    await broker.stop();
    await shows({ state: "degraded", problem: expect.stringMatching(/can't be published to .*ECONNREFUSED/) });
    await logged(/"warn","message":"Handles wait in the store/);
    expect((await fetch(`${gateway.url}/readyz`)).status).toBe(200);
    expect(await check(broker.url)).toEqual({
      code: 1,
      level: "problem",
      message: expect.stringContaining("ECONNREFUSED"),
    });
    await caller.start("meanwhile");
    await worker.report(await worker.look(), "completed", "done");
    expect(textOf(await caller.reaches(claimed, "completed"))).toBe("done");

    // A pool turns to its other members, and takes the task all the same if it has none.
    const { agents } = await (await fetch(`${gateway.url}/agents`)).json();
    expect(Object.fromEntries(agents.map(({ name, state }) => [name, state]))).toMatchObject({
      alone: "degraded",
      both: "up",
    });
    await inboxCaller(gateway.url, "alone").start("pooled");
    for (const text of ["one", "two"]) {
      await inboxCaller(gateway.url, "both").start(text);
      await eventually(async () => expect(textsOf([await plainWorker(gateway.url, "spare").look()])).toEqual([text]));
    }

    await broker.start();
    await holds("waiting", "meanwhile", "pooled");
    await logged(/Handles are published to \S+ again/);
    await shows({ state: "up" });
  });
}
