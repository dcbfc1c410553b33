import * as z from "zod";
import { flag, scalar } from "../units.ts";

/** A broker's URL. `URL` can't parse it, since Kafka's lists several servers. */
const ADDRESS = /^(rediss?|kafka):\/\/(?:([^:/]*)(?::(.*))?@)?([^@/]+)(?:\/(\d*))?$/i;
const SERVER = /^(?:([\w.-]+)|\[([\da-f:.]+)\])(?::(\d{1,5}))?$/i;
const PORTS = { redis: 6379, kafka: 9092 };
const FORMS = "expected redis://host:port/database, rediss://… or kafka://host:port,host:port";

const pem = z.string().includes("-----BEGIN", "expected PEM text, which ${file:PATH} reads from a file");

const tlsFields = z
  .strictObject({
    ca: pem.optional().describe("The authorities to trust, as PEM."),
    cert: pem.optional().describe("Our certificate, as PEM."),
    key: pem.optional().describe("Our private key, as PEM."),
  })
  .refine(({ cert, key }) => !cert === !key, "a client certificate takes both cert and key");

const fields = z.strictObject({
  url: z.string().trim().describe("redis://host:port/database, rediss://… or kafka://host:port,host:port."),
  prefix: z
    .string()
    .regex(/^[\w.:-]{0,128}$/, "a prefix is letters, digits and . _ - :")
    .default("waybill.inbox.")
    .describe("Begins the name of its stream or topic."),
  username: scalar.optional().describe("The login at the broker."),
  password: scalar.optional().describe("The password at the broker."),
  sasl: z.enum(["plain", "scram-sha-256", "scram-sha-512"]).optional().describe("Kafka's SASL mechanism."),
  tls: z.union([flag, tlsFields]).optional().describe("Turns TLS on, or gives its certificates."),
});

export interface BrokerSetting extends Omit<z.output<typeof fields>, "url" | "tls"> {
  kind: keyof typeof PORTS;
  servers: { host: string; port: number }[];
  database: number;
  tls?: z.output<typeof tlsFields>;
}

/** An inbox's `transport` setting. No error message quotes it, since it may hold a password. */
export const brokerSetting = z
  .preprocess((given: z.input<typeof fields> | string) => (typeof given === "string" ? { url: given } : given), fields)
  .transform((given, context) => {
    const setting = read(given);
    if (typeof setting !== "string") return setting;
    context.addIssue({ code: "custom", message: setting });
    return z.NEVER;
  });

/** Returns the setting, or a message that says what is wrong with it. */
function read({ url, tls, ...rest }: z.output<typeof fields>): BrokerSetting | string {
  const [, scheme = "", user = "", secret = "", hosts = "", database] = ADDRESS.exec(url) ?? [];
  const kind = /^kafka/i.test(scheme) ? "kafka" : "redis";
  const servers = hosts.split(",").map((server) => {
    const [, name, ipv6, port = PORTS[kind]] = SERVER.exec(server) ?? [];
    return { host: name ?? ipv6 ?? "", port: Number(port) };
  });
  if (servers.some(({ host, port }) => !host || port < 1 || port > 65_535)) return FORMS;
  if (kind === "redis" ? servers.length > 1 : database) return FORMS;
  if (kind === "kafka" && hosts.includes("[")) return "give Kafka's servers by name or IPv4 address";

  const { username = decode(user), password = decode(secret) } = rest;
  if (username && !password) return "a username takes a password";
  if (kind === "redis" && rest.sasl) return "only Kafka takes sasl";
  if (kind === "kafka" && (password || rest.sasl) && !username) return "SASL takes a username and a password";
  if (kind === "kafka" && rest.prefix.includes(":")) return "the prefix of a Kafka topic can't hold a colon";
  const isSecure = scheme.toLowerCase() === "rediss";
  if (isSecure && tls === false) return "rediss:// means TLS. Remove tls: false, or write redis://";
  const secured = typeof tls === "object" ? tls : tls || isSecure ? {} : undefined;
  return { ...rest, kind, servers, database: Number(database ?? 0), username, password, tls: secured };
}

/** Percent-decodes. A `%` that begins no escape is kept as it is. */
function decode(text: string): string | undefined {
  return new URLSearchParams(`v=${text.replace(/[+&]/g, encodeURIComponent)}`).get("v") || undefined;
}
