// The gateway on SQLite, before three members.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { freePorts } from "../calls/ports.js";
import { Mortal } from "./mortal.js";

const KINDS = ["streaming", "polled", "mcp"];
const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

export const urlOf = (port) => `http://127.0.0.1:${port}`;

/**
 * What every scene has: the members, their `agents`, and `spare` more ports. The pools `once` and `again` share the
 * members, and differ only in `repeatable`. Aborting kills every process.
 */
export async function createStage({ signal, mislabeled = false, spare }) {
  const folder = mkdtempSync(join(tmpdir(), "waybill-chaos-"));
  const journal = join(folder, "journal");
  const ports = await freePorts(KINDS.length + spare);
  writeFileSync(journal, "");

  const limits = { maxConcurrent: 6, health: { interval: "1s", cooldown: "300ms" } };
  const entry = (kind, i) => [kind, { [kind === "mcp" ? "mcp" : "a2a"]: urlOf(ports[i]), ...limits }];
  const pool = { pool: KINDS, strategy: "least-connections", onFailure: { retries: 20, backoff: "50ms" } };
  const member = (kind, port) => new Mortal(kind, [path("member.js"), kind, port, journal], { signal });
  return {
    folder,
    ports: ports.slice(KINDS.length),
    agents: {
      ...Object.fromEntries(KINDS.map(entry)),
      once: { ...pool, repeatable: mislabeled },
      again: { ...pool, repeatable: true },
    },
    members: KINDS.map((kind, i) => member(kind, ports[i])),
    member,
    gateway(settings, env) {
      const config = join(folder, `waybill-${settings.listen}.json`);
      writeFileSync(config, JSON.stringify(settings));
      const args = [path("../../dist/adapters/node/main.js"), "serve", "--config", config];
      return new Mortal("gateway", args, { signal, env });
    },
    executions: () => readFileSync(journal, "utf8").split("\n").filter(Boolean).map(JSON.parse),
    remove: () => rmSync(folder, { recursive: true, force: true }),
  };
}

export async function createCluster(options) {
  const stage = await createStage({ ...options, spare: 1 });
  const { folder, ports, agents, members, executions } = stage;
  const gateway = stage.gateway({ listen: ports[0], store: `sqlite:${join(folder, "state.db")}`, agents });
  const processes = [gateway, ...members];
  return {
    url: urlOf(ports[0]),
    members,
    gateway,
    processes,
    executions,
    async start() {
      await Promise.all(members.map((each) => each.restart()));
      await gateway.restart();
    },
    async close() {
      await Promise.all(processes.map((each) => each.kill()));
      stage.remove();
    },
  };
}
