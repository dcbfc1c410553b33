import { WaybillError } from "../protocol/errors.ts";
import { AgentDirectory } from "./agents/directory.ts";
import { Models } from "./agents/models/models.ts";
import type { Provider, ProviderSetup } from "./agents/models/provider.ts";
import { Registry } from "./agents/registry/registry.ts";
import { SemanticRouter } from "./agents/routing/semantic-router.ts";
import { gatewayIdOf } from "./agents/via.ts";
import { guardedHttp } from "./auth/address-guard.ts";
import { type Keyring, openKeyring, PUBLIC_KEYS, secretsOf } from "./auth/keys/keyring.ts";
import { Board } from "./board/board.ts";
import type { Config } from "./config/schema.ts";
import { collectorSecrets, readVariables } from "./config/sections/telemetry.ts";
import { DISMISS_JOB } from "./dispatch/children.ts";
import type { Escalations } from "./dispatch/escalations.ts";
import type { Handoffs } from "./dispatch/handoff/send.ts";
import type { Quotas } from "./dispatch/limits/quotas.ts";
import type { Middleware } from "./dispatch/middleware/middleware.ts";
import type { Pools } from "./dispatch/pools/pools.ts";
import { readPage, type Tasks } from "./dispatch/tasks.ts";
import type { Http } from "./io/http.ts";
import type { Log } from "./io/log.ts";
import { Commons } from "./io/sync.ts";
import { Inboxes } from "./kinds/inbox/inboxes.ts";
import type { Platform } from "./platform.ts";
import { PUSH_JOB, pushHandler } from "./reporting/push/deliveries.ts";
import { Telemetry } from "./reporting/telemetry/telemetry.ts";
import { Settings } from "./settings.ts";
import { timerAlarm } from "./tasks/engine/scheduler.ts";
import type { Store } from "./tasks/store.ts";
import { agentFactory } from "./wiring/agents.ts";
import { wireWork } from "./wiring/work.ts";

/** How many unanswered questions an agent that leaves is kept for, of those asked before this process began. */
const MOST_WAITING = 10_000;

/** The gateway behind its doors. */
export interface Core {
  /** How other gateways know this one. */
  id: string;
  settings(): Settings;
  registry: Registry;
  directory: AgentDirectory;
  tasks: Tasks;
  handoffs: Handoffs;
  models: Models;
  semanticRouter: SemanticRouter;
  pools: Pools;
  inboxes: Inboxes;
  board: Board;
  escalations: Escalations;
  throttle: Quotas;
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

  const closers = [async () => platform.close?.(), () => store.close()];
  const close = async () => {
    for (const closer of closers.splice(0).reverse()) await closer();
  };
  try {
    const keyring = await openKeyring(keys, store, platform.createSign);
    const learn = (secret: string) => settings().boundary.learn(secret);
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
      createProvider: (setup) => telemetry.watching(providerOn(platform, setup), setup.endpoint),
    });
    const semanticRouter = new SemanticRouter({ settings, models, store, log });
    closers.push(() => semanticRouter.close());
    let follow = () => {};
    const swap = (next: Settings) => {
      current = next;
      follow();
    };
    const registry = new Registry({ file: config, settings, swap, store, commons, vault, log });
    closers.push(() => registry.close());
    await registry.sync();
    const directory: AgentDirectory = await AgentDirectory.open({
      settings,
      log,
      shelf: store.shelf("profile"),
      commons,
      whenInUse: platform.whenInUse,
      waitingTasks: async () => (await readPage({ store, engine }, { phase: "waiting", limit: MOST_WAITING })).tasks,
      createAgent: agentFactory({
        id,
        platform,
        settings,
        models,
        board,
        inboxes,
        store,
        keyring,
        egress,
        log,
        directory: () => directory,
      }),
    });
    const parts = { settings, directory, semanticRouter, board, keyring, store, commons, telemetry, http, log };
    const work = wireWork({ ...parts, platform, chain });
    const { scheduler, slots, pools, middleware, handoffs, throttle, engine, tasks, children, escalations } = work;
    closers.push(
      () => directory.close(),
      async () => middleware.close(),
      // The other nodes take over while this one still stops its child processes.
      leave,
      () => engine.close(),
      async () => inboxes.dismiss(),
      async () => slots.close?.(),
      () => scheduler.close(),
      () => registry.close(),
    );
    follow = () => pools.update(directory.update());
    // A registration may have expired while the roster opened.
    follow();

    await engine.recover();
    slots.open?.();
    const push = pushHandler({ settings, readTask: (id) => engine.read(id), vault, http: egress, log });
    await scheduler.start((id) => engine.wake(id), { [PUSH_JOB]: push, [DISMISS_JOB]: children.dismissal });
    return {
      ...parts,
      id,
      models,
      pools,
      inboxes,
      escalations,
      egress,
      registry,
      tasks,
      handoffs,
      throttle,
      drain: () => engine.drain().finally(() => inboxes.dismiss()),
      refusal: () => engine.refusal(),
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}

function providerOn(platform: Platform, setup: ProviderSetup): Provider {
  if (platform.createProvider) return platform.createProvider(setup);
  throw new WaybillError(
    "INVALID_CONFIG",
    `The model ${setup.endpoint.name} needs a platform with createProvider, such as nodePlatform().`,
  );
}
