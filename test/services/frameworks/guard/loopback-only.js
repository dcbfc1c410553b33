/**
 * Preloaded into a framework's process. It ends the process before a connection or a name look-up can leave loopback,
 * since an error would be swallowed by the very telemetry that it is meant to find.
 */
import dgram from "node:dgram";
import dns from "node:dns";
import { writeSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { Socket } from "node:net";

/** Every server of these tests is here. */
const ALLOWED = ["127.0.0.1", "localhost"];

function guard(owner, method, targetOf) {
  const original = owner[method];
  owner[method] = function (...args) {
    const target = targetOf(...args);
    if (ALLOWED.includes(target)) return original.apply(this, args);
    writeSync(2, `The loopback guard refused ${method}: ${target}\n`);
    process.exit(70);
  };
}

guard(Socket.prototype, "connect", (...args) => {
  const [first, second] = args.flat();
  if (typeof first === "object") return first.path || first.host || "localhost";
  if (Number.isNaN(Number(first))) return first;
  return typeof second === "string" ? second : "localhost";
});
for (const owner of [dns, dns.promises]) guard(owner, "lookup", (name) => name);
for (const owner of [dns, dns.promises, dns.Resolver.prototype, dns.promises.Resolver.prototype]) {
  const queries = Object.getOwnPropertyNames(owner).filter((name) => /^(resolve|reverse|lookupService)/.test(name));
  for (const query of queries) guard(owner, query, (name) => `a query for ${name}`);
}
for (const method of ["connect", "send"]) guard(dgram.Socket.prototype, method, () => "a datagram");
syncBuiltinESMExports();
