import { WaybillError } from "../../protocol/errors.ts";
import { Models } from "../agents/models/models.ts";
import type { Provider, ProviderSetup } from "../agents/models/provider.ts";
import { Registry } from "../agents/registry/registry.ts";
import { SemanticRouter } from "../agents/routing/semantic-router.ts";
import { ToolSearch } from "../agents/search/tool-search.ts";
import { guardedHttp } from "../auth/address-guard.ts";
import type { Authenticator } from "../auth/callers/authenticator.ts";
import { claimNames } from "../auth/callers/issuer-names.ts";
import { type Keys, openKeyring, secretsOf } from "../auth/keys/keyring.ts";
import { Board } from "../board/board.ts";
import { environmentSecrets } from "../boundary/configured-secrets.ts";
import { Seen } from "../boundary/seen.ts";
import type { Config } from "../config/schema.ts";
import { readVariables } from "../config/sections/telemetry.ts";
import type { Middleware } from "../dispatch/middleware/middleware.ts";
import { timerAlarm } from "../io/alarm.ts";
import type { Audit } from "../io/audit.ts";
import { collection, Documents } from "../io/documents.ts";
import type { Log } from "../io/log.ts";
import { Inboxes } from "../kinds/inbox/inboxes.ts";
import type { Platform, Store } from "../platform.ts";
import { AuditLog } from "../reporting/audit/log.ts";
import { Telemetry } from "../reporting/telemetry/telemetry.ts";
import { Settings } from "../settings.ts";
import { agentFactory } from "./agents.ts";
import { Closers } from "./closers.ts";
import { wireDispatch } from "./dispatch.ts";
import { budgetFor } from "./memory.ts";
import { followPeople, openPeople } from "./people.ts";

const GATEWAY = collection<string>("gateway", { isEssential: true });

export interface ServicesOptions {
  platform: Platform;
  /** The log behind the boundary. */
  log: Log;
  middleware?: readonly Middleware[];
  authenticators?: readonly Authenticator[];
}

export type Services = Awaited<ReturnType<typeof openServices>>;

/** Opens the store, makes every part of the gateway, and takes over the tasks that an earlier process left. */
export async function openServices(config: Config, options: ServicesOptions) {
  const { platform } = options;
  const { store, keys } = await platform.open(config, options.log);
  const closers = new Closers();
  closers.add(
    () => platform.close?.(),
    () => store.close(),
  );
  try {
    const services = await start({ ...options, config, store, keys, closers });
    return { ...services, close: () => closers.close() };
  } catch (error) {
    // The failure to start is the one to report.
    await closers.close().catch(() => {});
    throw error;
  }
}

async function start(options: ServicesOptions & { config: Config; store: Store; keys: Keys; closers: Closers }) {
  const { config, platform, store, keys, closers, log: sink, middleware: chain = [] } = options;
  const { cluster } = store;
  const { http } = platform;
  const variables = readVariables(platform.env);
  // The first settings need the authenticators, which need the store.
  let current: Settings;
  const settings = () => current;
  const log: Log = (level, message, fields) => {
    const line = settings().boundary.strip({ message, fields }).value;
    sink(level, line.message, line.fields);
  };

  const documents = new Documents(store.documents, cluster && { cluster, log });
  closers.add(
    () => cluster?.leave(),
    () => documents.close(),
  );
  const keyring = await openKeyring(keys, documents, platform);
  const { vault } = keyring;
  const egress = guardedHttp(http, settings, platform);
  const people = await openPeople({ settings, documents, cluster, vault, http, egress, log });
  current = Settings.first(config, {
    secrets: [...secretsOf(keys), ...environmentSecrets(variables, platform.env)],
    authenticators: [...(options.authenticators ?? []), people.apiKeys, people.accessTokens],
  });
  const memory = budgetFor(platform, settings);
  const learn = (secret: string) => settings().boundary.learn(secret);
  if (platform.rereadKeys) closers.add(keyring.follow({ read: platform.rereadKeys, learn, log }));
  await cluster?.join({ lease: config.limits.lease, vault, log });
  const gatewayId = await gatewayIdOf(documents);
  if (config.oauth) await claimNames(config.oauth, { documents, log });

  const seen = new Seen({ documents, settings });
  const board = new Board(store.board, settings, seen);
  if (store.board.startSweeping) closers.add(store.board.startSweeping(timerAlarm, log));
  const telemetry = new Telemetry({ settings, variables, shared: platform.metrics, http, log, sink });
  const createProvider = (setup: ProviderSetup) => telemetry.instrument(providerOn(platform, setup), setup.endpoint);
  const models = new Models({ settings, http, memory, log, createProvider });
  const semanticRouter = new SemanticRouter({ settings, models, documents, log });
  const inboxes = new Inboxes({ settings, store, vault, log, openBroker: platform.openBroker });
  closers.add(
    () => telemetry.close(),
    () => semanticRouter.close(),
  );

  const base = { settings, platform, store, cluster, documents, keyring, vault, gatewayId, http, egress, memory, log };
  const auditLog = new AuditLog(base);
  closers.add(() => auditLog.close());
  const audit: Audit = (event) => auditLog.record(event);
  const features = { ...people, auditLog, audit, seen, board, telemetry, models, semanticRouter, inboxes };
  const dispatch = wireDispatch({ ...base, ...features, chain });
  const { engine, scheduler, directory, slots, pools } = dispatch;
  const toolSearch = new ToolSearch({ settings, directory, semanticRouter, documents, log });
  const swap = (next: Settings) => {
    current = next;
    pools.update(directory.update());
  };
  const registry = new Registry({ ...base, file: config, swap });
  closers.add(
    () => directory.close(),
    () => dispatch.middleware.close(),
    // The other nodes take over while this one still stops its child processes.
    () => cluster?.leave(),
    () => engine.close(),
    () => inboxes.stopClaims(),
    () => slots.close?.(),
    () => scheduler.close(),
    () => registry.close(),
  );

  followPeople({ ...people, documents }, directory);
  await registry.sync();
  await directory.open(agentFactory({ ...base, ...features, ...dispatch }));
  await engine.recover();
  slots.open?.();
  await scheduler.start((id) => engine.wake(id), dispatch.jobHandlers);
  await auditLog.start();
  return { ...base, ...features, ...dispatch, registry, toolSearch };
}

/** How other gateways know this one. Addresses and keys change, so it is a random name that is kept in the store. */
async function gatewayIdOf(documents: Documents): Promise<string> {
  const id = await documents.get(GATEWAY, "id");
  return id ?? documents.update(GATEWAY, "id", (stored) => stored ?? crypto.randomUUID());
}

function providerOn(platform: Platform, setup: ProviderSetup): Provider {
  if (platform.createProvider) return platform.createProvider(setup);
  throw new WaybillError(
    "INVALID_CONFIG",
    `The model ${setup.endpoint.name} needs a platform with createProvider, such as nodePlatform().`,
  );
}
