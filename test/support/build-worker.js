import { execFile } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, parse } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { unstable_readConfig } from "wrangler";

const WRANGLER = fileURLToPath(new URL("../../node_modules/wrangler/bin/wrangler.js", import.meta.url));

/** Builds in `folder` what `wrangler deploy` would upload for a project, and gives it with its settings. */
export async function bundleOf(project, folder, env) {
  await promisify(execFile)(process.execPath, [WRANGLER, "deploy", "--dry-run", "--outdir", folder], {
    cwd: project,
    env: { ...process.env, ...env },
  });
  const settings = unstable_readConfig({ config: join(project, "wrangler.toml") });
  const withSqlite = settings.migrations.flatMap((migration) => migration.new_sqlite_classes ?? []);
  return {
    path: join(folder, `${parse(settings.main).name}.js`),
    texts: readdirSync(folder).flatMap((name) => (name.endsWith(".yaml") ? join(folder, name) : [])),
    runtime: { compatibilityDate: settings.compatibility_date, compatibilityFlags: settings.compatibility_flags },
    durableObjects: Object.fromEntries(
      settings.durable_objects.bindings.map(({ name, class_name: className }) => [
        name,
        { className, useSQLite: withSqlite.includes(className) },
      ]),
    ),
  };
}

/** A global set-up, which provides the repository's own Worker as `bundle`. */
export default async function buildWorker({ config: { root, env }, provide }) {
  const folder = mkdtempSync(join(tmpdir(), "waybill-bundle-"));
  provide("bundle", await bundleOf(root, folder, env));
  return () => rmSync(folder, { recursive: true, force: true });
}
