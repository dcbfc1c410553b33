import { Deposits } from "../boundary/markers/deposits.ts";
import type { Core } from "../core.ts";
import { Children, dismissJobs } from "../dispatch/children.ts";
import { Escalations } from "../dispatch/escalations.ts";
import { Recourses } from "../dispatch/failure-policy.ts";
import { Handoffs } from "../dispatch/handoff/send.ts";
import { Delegations } from "../dispatch/handover/delegations.ts";
import { Intake } from "../dispatch/intake.ts";
import { Throttle } from "../dispatch/limits/quotas.ts";
import { SharedQuotas } from "../dispatch/limits/shared-quotas.ts";
import { Passages } from "../dispatch/middleware/chain.ts";
import type { Middleware } from "../dispatch/middleware/middleware.ts";
import { Peers } from "../dispatch/peers/peers.ts";
import { NodeSeats } from "../dispatch/pools/cluster-slots.ts";
import { Seats } from "../dispatch/pools/local-slots.ts";
import { Pools } from "../dispatch/pools/pools.ts";
import type { Seating } from "../dispatch/pools/slots.ts";
import { Tasks } from "../dispatch/tasks.ts";
import type { Platform } from "../platform.ts";
import { pushJobs } from "../reporting/push/deliveries.ts";
import { Engine } from "../tasks/engine/engine.ts";
import { Scheduler } from "../tasks/engine/scheduler.ts";

export interface WorkOptions
  extends Pick<
    Core,
    "settings" | "roster" | "meaning" | "board" | "keyring" | "store" | "commons" | "telemetry" | "http" | "log"
  > {
  platform: Platform;
  chain: readonly Middleware[];
}

/** The parts that take a task from its message to its end. They call one another, and none is started here. */
export function wireWork(options: WorkOptions) {
  const { settings, roster, meaning, board, keyring, store, commons, telemetry, http, log, platform, chain } = options;
  const { vault } = keyring;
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
  const escalations = new Escalations({ settings, engine, store, recourses });
  return { scheduler, seating, pools, passages, handoffs, throttle, engine, tasks, children, escalations };
}
