import { Command } from "commander";
import { messageOf } from "../../../protocol/errors.ts";
import { type Audit, type AuditedLink, audit } from "../../../protocol/handle/audit.ts";
import { printable } from "../terminal.ts";
import { localKeys, readExhibit, readKeys } from "./exhibits.ts";
import { type StoreFlags, withStoreFlags } from "./local-store.ts";

const EXIT = { sound: 0, faulty: 1, unchecked: 2 };

export const verify = withStoreFlags(new Command("verify"))
  .description("check handles and exported trails, offline")
  .argument("[input...]", "a file with a handle or a trail, or a handle itself (default: standard input)")
  .option(
    "--jwks <file|url>",
    "a gateway's public keys; may be repeated (default: those in the local store)",
    (source: string, sources: string[] = []) => [...sources, source],
  )
  .option("--json", "report as JSON")
  .addHelpText("after", "\nExits with 0 if all is sound, 1 if there is a fault, and 2 if it could not check.")
  .exitOverride(({ exitCode }) => process.exit(exitCode && EXIT.unchecked))
  .action(async (inputs: string[], flags: StoreFlags & { jwks?: string[]; json?: boolean }) => {
    if (inputs.length === 0 && process.stdin.isTTY) verify.help({ error: true });
    try {
      const exhibits = await Promise.all((inputs.length > 0 ? inputs : ["-"]).map(readExhibit));
      const [first, ...others] = await Promise.all((flags.jwks ?? []).map(readKeys));
      const audits = await audit(exhibits, [first ?? (await localKeys(flags)), ...others]);
      const ok = audits.every(({ faults }) => faults.length === 0);
      console.log(flags.json ? JSON.stringify({ ok, audits }, null, 2) : audits.map(describe).join("\n\n"));
      process.exitCode = ok ? EXIT.sound : EXIT.faulty;
    } catch (error) {
      if (flags.json) console.log(JSON.stringify({ ok: false, error: messageOf(error) }));
      console.error(printable(`waybill: ${messageOf(error)}`));
      process.exitCode = EXIT.unchecked;
    }
  });

function describe({ source, kind, keys, seal, links, faults, elsewhere }: Audit): string {
  const verdict = faults.length === 0 ? "sound" : `${faults.length} fault${faults.length === 1 ? "" : "s"}`;
  const lines = [
    `${source}: ${kind}, ${verdict} (keys: ${keys})`,
    ...(seal ? [`  sealed by ${seal.iss} at ${time(seal.iat)} for task ${seal.task}`] : []),
    ...links.map((link, index) => `  ${index + 1}. ${describeLink(link)}`),
    ...elsewhere.map(
      ({ sha256, foundIn }) => `  parent ${sha256} is from another trail: ${foundIn ?? "not given, so not checked"}`,
    ),
    ...faults.map(({ code, link, message }) => `  ${code}${link ? ` at link ${link}` : ""}: ${message}`),
  ];
  return lines.map(printable).join("\n");
}

function describeLink({ claims, expired }: AuditedLink): string {
  if (!claims) return "not verified";
  const { iat, exp, sub, to, iss } = claims;
  return `${time(iat)}  ${sub} -> ${to}, signed by ${iss}; ${expired ? "expired" : "expires"} ${time(exp)}`;
}

function time(seconds: number): string {
  return new Date(seconds * 1000).toISOString().replace(".000", "");
}
