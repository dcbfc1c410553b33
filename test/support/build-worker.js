import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { unstable_readConfig } from "wrangler";

/** A global set-up. It builds what `wrangler deploy` would upload, and provides it with its settings as `bundle`. */
export default async function buildWorker({ config: { root, env }, provide }) {
  const folder = mkdtempSync(join(tmpdir(), "waybill-bundle-"));
  const wrangler = join(root, "node_modules/wrangler/bin/wrangler.js");
  await promisify(execFile)(process.execPath, [wrangler, "deploy", "--dry-run", "--outdir", folder], {
    cwd: root,
    env: { ...process.env, ...env },
  });
  const settings = unstable_readConfig({ config: join(root, "wrangler.toml") });
  const withSqlite = settings.migrations.flatMap((migration) => migration.new_sqlite_classes ?? []);
  provide("bundle", {
    path: join(folder, "index.js"),
    runtime: { compatibilityDate: settings.compatibility_date, compatibilityFlags: settings.compatibility_flags },
    durableObjects: Object.fromEntries(
      settings.durable_objects.bindings.map(({ name, class_name: className }) => [
        name,
        { className, useSQLite: withSqlite.includes(className) },
      ]),
    ),
  });
  return () => rmSync(folder, { recursive: true, force: true });
}
