// Three nodes on one PostgreSQL server, behind a balancer, before the members and an inbox worker.
import { generateKeys } from "../../dist/src/auth/keys/keyring.js";
import { sql, startPostgres } from "../../test/services/support/postgres.js";
import { startBalancer } from "./balancer.js";
import { createStage, urlOf } from "./cluster.js";

const NODES = 3;

export async function createNodes({ signal, leaseMs }) {
  const stage = await createStage({ signal, spare: NODES + 1 });
  const { members, executions } = stage;
  const [port, ...ports] = stage.ports;
  const [postgres, keys] = await Promise.all([startPostgres(), generateKeys()]);
  const query = (text, ...values) => sql(postgres.url, text, values);

  const inbox = { lease: `${2 * leaseMs}ms`, deliveries: 10 };
  const agents = {
    ...stage.agents,
    asking: { ...stage.agents.once, pool: ["streaming", "polled"] },
    team: { pipeline: ["once", "asking"] },
    "inbox-once": { inbox: { lease: inbox.lease }, repeatable: false },
    "inbox-again": { inbox },
  };
  const settings = { publicUrl: urlOf(port), store: postgres.url, limits: { lease: `${leaseMs}ms` }, agents };
  const nodes = ports.map((listen) =>
    Object.assign(stage.gateway({ listen, ...settings }, keys), { url: urlOf(listen) }),
  );
  const worker = stage.member("worker", port);
  const processes = [...nodes, ...members, worker];

  /** Kills a node and starts it again. Its `id` is the one that is new in the store, so only one may start at a time. */
  const known = [];
  async function restart(node) {
    await node.restart();
    [{ id: node.id }] = await query("SELECT id FROM nodes WHERE id <> ALL ($1)", known);
    known.push(node.id);
  }

  return {
    url: urlOf(port),
    members,
    nodes,
    postgres,
    processes,
    executions,
    query,
    restart,
    async start() {
      await Promise.all(members.map((each) => each.restart()));
      for (const node of nodes) await restart(node);
      await startBalancer({ port, urls: ports.map(urlOf), signal });
      await worker.restart();
    },
    async close() {
      await Promise.all(processes.map((each) => each.kill()));
      await postgres.close();
      stage.remove();
    },
  };
}
