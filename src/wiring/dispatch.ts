import { AgentDirectory } from "../agents/directory.ts";
import type { SemanticRouter } from "../agents/routing/semantic-router.ts";
import type { GrantsNow } from "../auth/callers/standing.ts";
import type { Keyring } from "../auth/keys/keyring.ts";
import type { Credentials } from "../auth/personal/credentials.ts";
import type { Board } from "../board/board.ts";
import { Deposits } from "../boundary/markers/deposits.ts";
import type { Seen } from "../boundary/seen.ts";
import { Children } from "../dispatch/children.ts";
import { AwaitedConnections } from "../dispatch/connections.ts";
import { createDispatcher } from "../dispatch/dispatcher.ts";
import { Escalations } from "../dispatch/escalations.ts";
import { FailurePolicy } from "../dispatch/failure-policy.ts";
import { checkArguments } from "../dispatch/handoff/arguments.ts";
import { inquire } from "../dispatch/handoff/inquiries.ts";
import { stopWork } from "../dispatch/handoff/resume.ts";
import type { HandoffServices } from "../dispatch/handoff/services.ts";
import { Delegations } from "../dispatch/handover/delegations.ts";
import { Handovers } from "../dispatch/handover/handovers.ts";
import { Intake } from "../dispatch/intake.ts";
import { Budgets } from "../dispatch/limits/budgets.ts";
import { ClusterMeters } from "../dispatch/limits/cluster-meters.ts";
import { OverloadGuard } from "../dispatch/limits/overload.ts";
import { Quotas } from "../dispatch/limits/quotas.ts";
import { MiddlewareChain } from "../dispatch/middleware/chain.ts";
import type { Middleware } from "../dispatch/middleware/middleware.ts";
import { Peers } from "../dispatch/peers/peers.ts";
import { Approvals } from "../dispatch/policies/approvals.ts";
import { Labels } from "../dispatch/policies/labels.ts";
import { Policies } from "../dispatch/policies/policies.ts";
import { confirmSecrets } from "../dispatch/policies/secrets.ts";
import { ClusterSlots } from "../dispatch/pools/cluster-slots.ts";
import { LocalSlots } from "../dispatch/pools/local-slots.ts";
import { Pools } from "../dispatch/pools/pools.ts";
import type { Slots } from "../dispatch/pools/slots.ts";
import { AgentKeys } from "../dispatch/receipts/agent-keys.ts";
import { Repeats } from "../dispatch/repeats.ts";
import type { HandoffStep, SubmitStep } from "../dispatch/steps.ts";
import { Tasks } from "../dispatch/tasks.ts";
import { trailEvents } from "../dispatch/trail/events.ts";
import { TaskTree } from "../dispatch/tree.ts";
import { withdrawals } from "../dispatch/withdrawals.ts";
import type { Audit } from "../io/audit.ts";
import type { Documents } from "../io/documents.ts";
import type { Http } from "../io/http.ts";
import type { Log } from "../io/log.ts";
import type { MemoryBudget } from "../io/memory/budget.ts";
import type { Platform, Store } from "../platform.ts";
import { approvalWebhook } from "../reporting/approval-webhook.ts";
import { audited } from "../reporting/audit/inquiries.ts";
import { pushNotifications } from "../reporting/push/deliveries.ts";
import type { Telemetry } from "../reporting/telemetry/telemetry.ts";
import { inUse, type Optional, type Settings } from "../settings.ts";
import { Engine } from "../tasks/engine/engine.ts";
import { Scheduler } from "../tasks/engine/scheduler.ts";
import type { JobHandler, TaskObserver } from "../tasks/observer.ts";
import type { TaskRecord, Work } from "../tasks/task.ts";

/** How many unanswered questions an agent that leaves is kept for, of those asked before this process began. */
const MAX_WAITING = 10_000;

export interface DispatchOptions {
  settings(): Settings;
  platform: Platform;
  store: Store;
  documents: Documents;
  keyring: Keyring;
  board: Board;
  seen: Seen;
  semanticRouter: SemanticRouter;
  telemetry: Telemetry;
  auditLog: TaskObserver;
  audit: Audit;
  egress: Http;
  memory: MemoryBudget;
  gatewayId: string;
  credentials: Credentials;
  grantsNow: GrantsNow;
  solePrincipal(): string | undefined;
  isCaller(name: string): Promise<boolean>;
  chain: readonly Middleware[];
  log: Log;
}

/** Makes the parts that take a task from its message to its end, and lists their steps and observers. It starts none. */
export function wireDispatch(options: DispatchOptions) {
  const { settings, platform, store, documents, keyring, board, semanticRouter, telemetry, egress, memory, log } =
    options;
  const { cluster } = store;
  const { vault } = keyring;
  const { credentials, grantsNow, seen, audit } = options;
  const shared = { settings, store, documents, cluster, keyring, vault, board, semanticRouter, memory, log };

  const scheduler = new Scheduler({ ...shared, deposits: store.deposits, createAlarm: platform.createAlarm });
  const engine: Engine = new Engine({
    ...shared,
    scheduler,
    dispatcher: () => dispatcher,
    observers: () => observing(),
  });
  const directory = new AgentDirectory({
    ...shared,
    gatewayId: options.gatewayId,
    solePrincipal: options.solePrincipal,
    whenInUse: platform.whenInUse,
    waitingTasks: async () => (await engine.reader.page({ phase: "waiting", limit: MAX_WAITING })).tasks,
  });
  const tree = new TaskTree({ engine, store, grantsNow });
  const deposits = new Deposits({
    store: store.deposits,
    isShared: cluster !== undefined,
    vault,
    names: () => settings().boundary.names,
    retention: () => settings().config.limits.retention,
    stored: (at) => scheduler.ended(at),
  });
  const parts = { ...shared, engine, directory, tree, deposits };

  // Slots and meters are counted across the nodes of a cluster, across a platform's processes, or in this process alone.
  const slots: Slots = cluster
    ? new ClusterSlots({ ...shared, cluster })
    : (platform.slots?.(settings) ?? new LocalSlots());
  const meters = cluster ? new ClusterMeters(documents, cluster.tasks) : platform.meters;

  const pools = new Pools(settings, directory, slots, (id) => void engine.proceed(id));
  const overload = new OverloadGuard(settings, memory);
  const quotas = new Quotas({ settings, shared: meters, loaded: () => engine.loaded });
  const stop = (task: TaskRecord, work: Work) => stopWork(task, work, parts);
  const middleware = new MiddlewareChain({
    ...parts,
    chain: options.chain,
    steps: () => handoffServices.steps(),
    stop,
  });
  const connections = new AwaitedConnections({ ...parts, credentials });
  const labels = new Labels({ ...parts, seen });
  const policies = new Policies({ ...parts, seen, audit });
  const approvals = new Approvals(parts);
  const push = pushNotifications({
    settings,
    isCaller: options.isCaller,
    readTask: (id, how) => engine.reader.read(id, how).then((task) => task && tasks.visible(task)),
    visibleStep: (step) => tasks.visibleStep(step),
    vault,
    http: egress,
    log,
  });

  const submitSteps: SubmitStep[] = [
    new Peers(settings, platform.http),
    new Repeats({ ...parts, credentials }),
    overload,
    quotas,
    new Budgets(shared),
    new Delegations(parts),
    labels,
    { answer: (task, submission) => approvals.answer(task, submission) },
  ];
  const handoffSteps: HandoffStep[] = [connections, checkArguments, policies, confirmSecrets(parts), labels];
  const observers: TaskObserver[] = [
    options.auditLog,
    telemetry,
    overload,
    quotas,
    pools,
    middleware,
    directory,
    push,
    tree,
    trailEvents(settings),
    withdrawals(engine, stop),
    approvalWebhook({ ...parts, http: platform.http }),
  ];

  const observing = inUse(observers, settings);
  const failurePolicy = new FailurePolicy({ settings, directory, pools });
  const handoffServices: HandoffServices = {
    ...parts,
    pools,
    agentKeys: new AgentKeys({ settings, platform, egress, log }),
    steps: inUse(handoffSteps, settings),
    middleware: ifInUse(middleware, settings),
    handovers: ifInUse(new Handovers(parts), settings),
    labels: ifInUse(labels, settings),
  };
  const dispatcher = createDispatcher(handoffServices, { failurePolicy, connections, log });
  const intake = new Intake({
    ...parts,
    spanUnder: (parent) => telemetry.spanUnder(parent),
    placeId: platform.placeId,
  });
  const tasks: Tasks = new Tasks({ ...parts, intake, steps: inUse(submitSteps, settings) });
  const jobHandlers: Record<string, JobHandler> = Object.assign(
    {},
    ...observers.map((observer) => observer.jobHandlers),
  );
  return {
    engine,
    scheduler,
    jobHandlers,
    directory,
    tree,
    slots,
    pools,
    overload,
    quotas,
    middleware,
    tasks,
    connections,
    approvals,
    labels,
    children: new Children({ tasks, engine, tree }),
    escalations: new Escalations({ settings, engine, directory, failurePolicy, pools }),
    inquire: audited((inquiry, asking) => inquire(inquiry, asking, handoffServices), audit),
  };
}

function ifInUse<Feature extends Optional>(feature: Feature, settings: () => Settings): () => Feature | undefined {
  const used = inUse([feature], settings);
  return () => used()[0];
}
