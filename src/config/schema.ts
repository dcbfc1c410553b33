import * as z from "zod";
import { type AgentConfig, agentName, agentSchema } from "./agents.ts";
import { accessSettings } from "./sections/access.ts";
import { boardLimits } from "./sections/board.ts";
import { boundarySettings } from "./sections/boundary.ts";
import { middlewareLimits } from "./sections/cache.ts";
import { egressSettings } from "./sections/egress.ts";
import { federationSettings } from "./sections/peers.ts";
import { routingSettings } from "./sections/routing.ts";
import { telemetrySettings } from "./sections/telemetry.ts";
import { serverSettings } from "./servers.ts";
import { count, duration, httpUrl, list, size } from "./units.ts";

const limits = z.strictObject({
  requestBytes: size.prefault("16MiB"),
  replyBytes: size.prefault("32MiB"),
  inFlight: count(1).default(5000),
  inFlightBytes: size.prefault("128MiB"),
  jsonDepth: count(8).pipe(z.number().max(512)).default(64),
  hops: count(1).default(16),
  tokens: count(1).optional(),
  taskTime: duration.prefault("1h"),
  queue: count(0).default(1000),
  aging: duration.prefault("5s"),
  reconnect: duration.prefault("1m"),
  callWait: duration.prefault("50s"),
  keepAlive: duration.prefault("15s"),
  pageSize: count(1).default(1000),
  sessions: count(1).default(100),
  sessionIdle: duration.prefault("10m"),
  subscriptions: count(1).default(1000),
  pushTargets: count(1).default(10),
  pushAttempts: count(1).default(12),
  registrations: count(0).default(100),
  lease: duration.prefault("10s"),
  drain: duration.prefault("25s"),
  retention: duration.prefault("7d"),
  ...boardLimits,
  ...middlewareLimits,
});

const LISTEN_HINT = "expected a host and a port, such as 127.0.0.1:8787";

const listen = z.union([z.string(), z.number()], { error: LISTEN_HINT }).transform((value, context) => {
  const [, host = "127.0.0.1", port] = /^(?:(\[[\da-f:.]+\]|[\w.-]+):|:)?(\d+)$/i.exec(String(value).trim()) ?? [];
  if (Number(port) < 65_536) return { host, port: Number(port) };
  context.addIssue({ code: "custom", message: LISTEN_HINT });
  return z.NEVER;
});

/** Whether a `store` is one that many nodes may share. */
export function isPostgres(store: string): boolean {
  return /^postgres(ql)?:\/\//.test(store);
}

/** The file's shape, before its parts are checked against each other. */
export const configShape = z.strictObject({
  $schema: z.string().optional(),
  listen: listen.prefault("127.0.0.1:8787"),
  publicUrl: httpUrl
    .refine((url) => !/[?#@]/.test(url), "expected a URL without a query or a login")
    .transform((url) => new URL(url).href.replace(/\/+$/, ""))
    .optional(),
  allowedHosts: list(z.string().toLowerCase()).default([]),
  allowedOrigins: list(httpUrl.transform((url) => new URL(url).origin)).default([]),
  store: z
    .string()
    .refine(
      (store) => (isPostgres(store) ? URL.canParse(store) : /^sqlite:./.test(store)),
      "expected sqlite:PATH, or postgres://USER:PASSWORD@HOST/DATABASE with the password percent-encoded",
    )
    .default("sqlite:.waybill/state.db"),
  agents: z.record(agentName, agentSchema).default({}),
  ...serverSettings,
  default: z.string().optional(),
  cardVersion: z
    .preprocess((version) => (version === 1 ? "1.0" : String(version)), z.enum(["0.3", "1.0"]))
    .default("0.3"),
  limits: limits.prefault({}),
  ...accessSettings,
  ...boundarySettings,
  ...egressSettings,
  ...federationSettings,
  ...routingSettings,
  ...telemetrySettings,
});

export type ConfigInput = z.input<typeof configShape>;
export type Config = Omit<z.output<typeof configShape>, "agents" | keyof typeof serverSettings> & {
  agents: ReadonlyMap<string, AgentConfig>;
  /** What a file took from `.env` and from inputs, by name, so that the boundary knows the secrets among it. */
  variables?: Record<string, string>[];
};
export type Limits = Config["limits"];
