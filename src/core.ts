import { WaybillError } from "../protocol/errors.ts";
import { guardedHttp } from "./access/egress.ts";
import { SharedQuotas } from "./access/shared-quotas.ts";
import { Throttle } from "./access/throttle.ts";
import { Board } from "./board/board.ts";
import type { AgentConfig } from "./config/agents.ts";
import type { Config } from "./config/schema.ts";
import { tokensFor } from "./credentials/grants.ts";
import { Peers } from "./federation/peers.ts";
import { gatewayIdOf, withoutOwnSkills } from "./federation/via.ts";
import { functionAgent } from "./handoff/function-agent.ts";
import { Handoffs } from "./handoff/handoffs.ts";
import type { Http } from "./handoff/http.ts";
import { Link } from "./handoff/link.ts";
import { Delegations } from "./handover/delegations.ts";
import { Inboxes } from "./inbox/inboxes.ts";
import { type Keyring, openKeyring, PUBLIC_KEYS, secretsOf } from "./keys/keyring.ts";
import type { Log } from "./log.ts";
import type { Middleware } from "./middleware/middleware.ts";
import { Passages } from "./middleware/passages.ts";
import { modelAgent } from "./model/agent/agent.ts";
import { Models } from "./model/models.ts";
import type { Platform } from "./platform.ts";
import { PUSH_JOB, pushHandler, pushJobs } from "./push/deliveries.ts";
import { Registry } from "./registry/registry.ts";
import { Meaning } from "./routing/meaning.ts";
import { Roster } from "./routing/roster.ts";
import { Settings } from "./settings.ts";
import { Commons } from "./sharing/commons.ts";
import { Children, DISMISS_JOB, dismissJobs } from "./tasks/children.ts";
import { Engine } from "./tasks/engine.ts";
import { Escalations } from "./tasks/escalations.ts";
import { Intake } from "./tasks/intake.ts";
import { Recourses } from "./tasks/recourse.ts";
import { Scheduler, timerAlarm } from "./tasks/scheduler.ts";
import type { Store } from "./tasks/store.ts";
import { readPage, Tasks } from "./tasks/tasks.ts";
import { fork } from "./teams/fork.ts";
import { NodeSeats } from "./teams/node-seats.ts";
import { pipeline } from "./teams/pipeline.ts";
import { Pools } from "./teams/pools.ts";
import type { Seating } from "./teams/seating.ts";
import { Seats } from "./teams/seats.ts";
import { collectorSecrets, readVariables } from "./telemetry/settings.ts";
import { Telemetry } from "./telemetry/telemetry.ts";

/** How many unanswered questions an agent that leaves is kept for, of those asked before this process began. */
const MOST_WAITING = 10_000;

/** The gateway behind its doors. */
export interface Core {
  /** How other gateways know this one. */
  id: string;
  settings(): Settings;
  registry: Registry;
  roster: Roster;
  tasks: Tasks;
  handoffs: Handoffs;
  models: Models;
  meaning: Meaning;
  pools: Pools;
  inboxes: Inboxes;
  board: Board;
  escalations: Escalations;
  throttle: Throttle;
  telemetry: Telemetry;
  /** Reaches the addresses that the operator configured. */
  http: Http;
  /** Reaches the addresses that callers and agents name, through the address guard. */
  egress: Http;
  keyring: Keyring;
  store: Store;
  /** Where several nodes share the store. */
  commons: Commons | undefined;
  log: Log;
  /** Refuses new tasks, and resolves once closing would lose no work, or after `limits.drain`. */
  drain(): Promise<void>;
  /** Why new tasks are refused, if they are. */
  refusal(): Promise<WaybillError | undefined>;
  close(): Promise<void>;
}

export async function openCore(
  config: Config,
  platform: Platform,
  sink: Log,
  chain: readonly Middleware[] = [],
): Promise<Core> {
  const { store, keys } = await platform.open(config);
  const variables = readVariables(platform.env);
  let current = Settings.first(config, [...secretsOf(keys), ...collectorSecrets(variables)]);
  const settings = () => current;
  const log: Log = (level, message, fields) => {
    const line = settings().boundary.strip({ message, fields }).value;
    sink(level, line.message, line.fields);
  };

  const learn = (secret: string) => settings().learn(secret);

  const closers = [() => store.close(), async () => platform.close?.()];
  const close = async () => {
    for (const closer of closers.splice(0).reverse()) await closer();
  };
  try {
    const keyring = await openKeyring(keys, store, platform.createSign);
    if (platform.rereadKeys) closers.push(keyring.follow({ read: platform.rereadKeys, learn, log }));
    const { vault } = keyring;
    const leave = async () => store.cluster?.leave();
    closers.push(leave);
    await store.cluster?.join({ lease: config.limits.lease, vault, log });
    const commons = Commons.of(store, log);
    closers.push(async () => commons?.close());
    commons?.follow(PUBLIC_KEYS, () => keyring.sync());
    const id = await gatewayIdOf(store);
    const board = new Board(store.board, settings);
    if (store.board.tend) closers.push(store.board.tend(timerAlarm, log));
    const inboxes = new Inboxes({ settings, store, vault, log, openBroker: platform.openBroker });
    const { http } = platform;
    const egress = guardedHttp(http, settings);
    const telemetry = new Telemetry({ settings, variables, shared: platform.tally, http, log, sink });
    closers.push(() => telemetry.close());
    const models = new Models({
      settings,
      http,
      log,
      createProvider: (setup) => telemetry.watching(platform.createProvider(setup), setup.endpoint),
    });
    const meaning = new Meaning({ settings, models, store, log });
    closers.push(() => meaning.close());
    let follow = () => {};
    const swap = (next: Settings) => {
      current = next;
      follow();
    };
    const registry = new Registry({ file: config, settings, swap, store, commons, vault, log });
    closers.push(() => registry.close());
    await registry.sync();
    const roster: Roster = await Roster.open({
      settings,
      log,
      shelf: store.shelf("profile"),
      commons,
      whenInUse: platform.whenInUse,
      waitingTasks: async () => (await readPage({ store, engine }, { phase: "waiting", limit: MOST_WAITING })).tasks,
      createAgent({ name, config: agent, ...hooks }) {
        if (agent.model) return modelAgent(agent, { name, settings, models, board, store, log, roster: () => roster });
        if (agent.pipeline) return pipeline(agent, { name, board, roster: () => roster });
        if (agent.fork) return fork(agent, { name, board, roster: () => roster });
        const http = settings().membership.registered.has(name) ? egress : platform.http;
        const { limits } = settings().config;
        const tokens = tokensFor({ name, config: agent, http, egress, store, vault, learn });
        const link = new Link({ name, config: agent, limits, http: boundHttp(agent, platform) ?? http, tokens });
        const setup = { name, config: agent, limits, link, http, egress, log, ...hooks };
        if (agent.inbox) return inboxes.agent(name, agent.inbox);
        if (agent.run) return functionAgent(agent.run, setup);
        return agent.adapter ?? withoutOwnSkills(platform.createAgent(setup), id);
      },
    });
    const scheduler = new Scheduler({ settings, store, log, createAlarm: platform.createAlarm });
    const seating: Seating = commons
      ? new NodeSeats({ settings, commons, store, log })
      : (platform.seating?.(settings) ?? new Seats());
    const pools = new Pools(settings, roster, seating);
    const passages: Passages = new Passages({
      chain,
      settings,
      roster,
      keyring,
      log,
      stop: (task, work) => handoffs.stop(task, work),
    });
    const handoffs = new Handoffs({
      meaning,
      passages,
      settings,
      roster,
      pools,
      keyring,
      store,
      board,
      log,
      children: () => children,
    });
    const throttle = new Throttle(settings, platform.spendShared, commons && new SharedQuotas(commons.ledgers));
    const recourses = new Recourses({ settings, roster, pools });
    const engine: Engine = new Engine({
      settings,
      store,
      scheduler,
      handoffs,
      log,
      outbox: (applied) => [...pushJobs(applied), ...dismissJobs(applied)],
      stored: (move) => telemetry.stored(move),
      decide: recourses.decide,
      observe(task) {
        throttle.observe(task);
        pools.observe(task);
        passages.observe(task);
        if (typeof task !== "string") roster.observe(task);
      },
    });
    const tasks: Tasks = new Tasks({
      settings,
      peers: new Peers(settings, http),
      delegations: new Delegations({ settings, engine, keyring, store, children: () => children }),
      engine,
      store,
      throttle,
      vault,
      intake: new Intake({ meaning, settings, roster, store, board, vault, telemetry, placeId: platform.placeId }),
    });
    const children: Children = new Children({ tasks, engine, store });
    closers.push(
      () => roster.close(),
      async () => passages.close(),
      // The other nodes take over while this one still stops its child processes.
      leave,
      () => engine.close(),
      async () => inboxes.dismiss(),
      async () => seating.close?.(),
      () => scheduler.close(),
      () => registry.close(),
    );
    follow = () => pools.update(roster.update());
    // A registration may have expired while the roster opened.
    follow();

    await engine.recover();
    seating.open?.();
    const push = pushHandler({ settings, readTask: (id) => engine.read(id), vault, http: egress, log });
    await scheduler.start((id) => engine.wake(id), { [PUSH_JOB]: push, [DISMISS_JOB]: children.dismissal });
    const escalations = new Escalations({ settings, engine, store, recourses });
    return {
      id,
      board,
      models,
      meaning,
      pools,
      inboxes,
      escalations,
      egress,
      settings,
      registry,
      roster,
      tasks,
      handoffs,
      throttle,
      telemetry,
      http,
      keyring,
      store,
      commons,
      log,
      drain: () => engine.drain().finally(() => inboxes.dismiss()),
      refusal: () => engine.refusal(),
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}

function boundHttp({ binding }: AgentConfig, platform: Platform): Http | undefined {
  const http = binding === undefined ? undefined : platform.bindingHttp?.(binding);
  if (http || binding === undefined) return http;
  throw new WaybillError(
    "INVALID_CONFIG",
    `The binding ${binding} exists on Workers alone. Here, give the agent's own URL.`,
  );
}
