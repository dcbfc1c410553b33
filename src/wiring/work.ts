import { Deposits } from "../boundary/markers/deposits.ts";
import type { Core } from "../core.ts";
import { Children, dismissJobs } from "../dispatch/children.ts";
import { Escalations } from "../dispatch/escalations.ts";
import { FailurePolicy } from "../dispatch/failure-policy.ts";
import { Handoffs } from "../dispatch/handoff/send.ts";
import { Delegations } from "../dispatch/handover/delegations.ts";
import { Intake } from "../dispatch/intake.ts";
import { Quotas } from "../dispatch/limits/quotas.ts";
import { SharedQuotas } from "../dispatch/limits/shared-quotas.ts";
import { MiddlewareChain } from "../dispatch/middleware/chain.ts";
import type { Middleware } from "../dispatch/middleware/middleware.ts";
import { Peers } from "../dispatch/peers/peers.ts";
import { ClusterSlots } from "../dispatch/pools/cluster-slots.ts";
import { LocalSlots } from "../dispatch/pools/local-slots.ts";
import { Pools } from "../dispatch/pools/pools.ts";
import type { Slots } from "../dispatch/pools/slots.ts";
import { Tasks } from "../dispatch/tasks.ts";
import type { Platform } from "../platform.ts";
import { pushJobs } from "../reporting/push/deliveries.ts";
import { Engine } from "../tasks/engine/engine.ts";
import { Scheduler } from "../tasks/engine/scheduler.ts";

export interface WorkOptions
  extends Pick<
    Core,
    | "settings"
    | "directory"
    | "semanticRouter"
    | "board"
    | "keyring"
    | "store"
    | "commons"
    | "telemetry"
    | "http"
    | "log"
  > {
  platform: Platform;
  chain: readonly Middleware[];
}

/** The parts that take a task from its message to its end. They call one another, and none is started here. */
export function wireWork(options: WorkOptions) {
  const { settings, directory, semanticRouter, board, keyring, store, commons, telemetry, http, log, platform, chain } =
    options;
  const { vault } = keyring;
  const scheduler = new Scheduler({ settings, store, log, createAlarm: platform.createAlarm });
  const slots: Slots = commons
    ? new ClusterSlots({ settings, commons, store, log })
    : (platform.slots?.(settings) ?? new LocalSlots());
  const pools = new Pools(settings, directory, slots);
  const middleware: MiddlewareChain = new MiddlewareChain({
    chain,
    settings,
    directory,
    keyring,
    log,
    stop: (task, work) => handoffs.stop(task, work),
  });
  const deposits = new Deposits({
    store: store.deposits,
    isShared: store.cluster !== undefined,
    vault,
    names: () => settings().boundary.names,
    retention: () => settings().config.limits.retention,
    stored: (at) => scheduler.ended(at),
  });
  const handoffs = new Handoffs({
    vault,
    deposits,
    semanticRouter,
    middleware,
    settings,
    directory,
    pools,
    keyring,
    store,
    board,
    log,
    children: () => children,
  });
  const throttle = new Quotas(settings, platform.spendShared, commons && new SharedQuotas(commons.ledgers));
  const failurePolicy = new FailurePolicy({ settings, directory, pools });
  const engine: Engine = new Engine({
    settings,
    store,
    scheduler,
    handoffs,
    log,
    outbox: (applied) => [...pushJobs(applied), ...dismissJobs(applied)],
    stored: (move) => telemetry.stored(move),
    decide: failurePolicy.decide,
    observe(task) {
      throttle.observe(task);
      pools.observe(task);
      middleware.observe(task);
      if (typeof task !== "string") directory.observe(task);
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
    intake: new Intake({
      semanticRouter,
      settings,
      directory,
      store,
      board,
      vault,
      telemetry,
      placeId: platform.placeId,
    }),
  });
  const children: Children = new Children({ tasks, engine, store });
  const escalations = new Escalations({ settings, engine, store, failurePolicy });
  return { scheduler, slots, pools, middleware, handoffs, throttle, engine, tasks, children, escalations };
}
