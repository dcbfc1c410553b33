import { SharedQuotas } from "../access/shared-quotas.ts";
import { Throttle } from "../access/throttle.ts";
import { Deposits } from "../boundary/deposits.ts";
import type { Core } from "../core.ts";
import { Peers } from "../federation/peers.ts";
import { Handoffs } from "../handoff/handoffs.ts";
import { Delegations } from "../handover/delegations.ts";
import type { Middleware } from "../middleware/middleware.ts";
import { Passages } from "../middleware/passages.ts";
import type { Platform } from "../platform.ts";
import { pushJobs } from "../push/deliveries.ts";
import { Children, dismissJobs } from "../tasks/children.ts";
import { Engine } from "../tasks/engine.ts";
import { Escalations } from "../tasks/escalations.ts";
import { Intake } from "../tasks/intake.ts";
import { Recourses } from "../tasks/recourse.ts";
import { Scheduler } from "../tasks/scheduler.ts";
import { Tasks } from "../tasks/tasks.ts";
import { NodeSeats } from "../teams/node-seats.ts";
import { Pools } from "../teams/pools.ts";
import type { Seating } from "../teams/seating.ts";
import { Seats } from "../teams/seats.ts";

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
