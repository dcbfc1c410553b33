import { writeFileSync } from "node:fs";
import { decodeJwt, exportJWK, generateKeyPair, SignJWT } from "jose";
import { expect, test } from "vitest";
import { openDriver } from "../../../adapters/node/store/records.ts";
import { audit } from "../../../protocol/handle/audit.ts";
import { adminOf } from "../../support/admin.js";
import { scratchFolder } from "../../support/cleanup.js";
import { a2aClient } from "../../support/clients.js";
import { waybill } from "../../support/command.js";
import { exportOf, federation, keysOf, seller } from "../../support/federation.js";
import { gateway } from "../../support/gateway.js";

const { url, directory } = await gateway({ agents: await seller() });
const client = await a2aClient(url);

/** A task with a question and its answer, whose rows are then edited. Each `?` is its id. */
async function edited(...statements) {
  const { id } = await client.send("a quote");
  await client.send("yes", { taskId: id });
  // A read has the gateway merge the rows that it has only staged.
  await client.get(id);
  const store = await openDriver({ store: "sqlite:.waybill/state.db" }, directory);
  await store.batch(statements.map((sql) => ({ sql, params: sql.match(/\?/g).map(() => id) })));
  await store.close();
  return id;
}

test.each([
  ["a first row that is gone", ["DELETE FROM handoffs WHERE task = ? AND number = 1"], "HANDOFF_MISSING"],
  ["a last row that is gone", ["DELETE FROM handoffs WHERE task = ? AND number = 2"], "HANDOFF_MISSING"],
  [
    "two handles that are swapped",
    ["UPDATE handoffs SET number = -number WHERE task = ?", "UPDATE handoffs SET number = number + 3 WHERE task = ?"],
    "HANDOFF_MISPLACED",
  ],
  [
    "an edited request",
    ["UPDATE payloads SET body = replace(body, 'a quote', 'a gift') WHERE task = ?"],
    "REQUEST_ALTERED",
  ],
  ["an edited answer", [`UPDATE tasks SET body = replace(body, '"yes"', '"no"') WHERE id = ?`], "REQUEST_ALTERED"],
])("%s is verified neither for an admin nor in an export", async (_, statements, code) => {
  const id = await edited(...statements);
  const { trail } = (await adminOf(url)("GET", `/tasks/${id}`)).body;
  expect(trail.flatMap(({ seal }) => seal.faults.map((fault) => fault.code))).toContain(code);
  const [{ faults }] = await audit(
    [{ source: "export", content: await exportOf(url, id) }],
    [await keysOf("own", url)],
  );
  expect(faults.map((fault) => fault.code)).toContain(code);
});

test("waybill trail exits with 1 for a row that is gone", async () => {
  const id = await edited("DELETE FROM handoffs WHERE task = ? AND number = 2");
  expect(await waybill(["trail", id, "--url", url]).exit).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/asked: 40 at 19\.90\?[\s\S]*BROKEN[\s\S]*HANDOFF_MISSING/),
  });
});

test("waybill verify says which keys it only took from the file, and prints a party's words as inert text", async () => {
  const words = 'done"\n  link 9: forged\x1b[2J\u202e\u200b';
  const { east, client, keys } = await federation({ sly: () => words });
  const cwd = scratchFolder();
  writeFileSync(`${cwd}/trail.json`, JSON.stringify(await exportOf(east.url, (await client.send("go")).id)));
  writeFileSync(`${cwd}/east.jwks`, JSON.stringify(keys[0].jwks));
  const { code, stdout } = await waybill(["verify", "trail.json", "--jwks", "east.jwks"], { cwd }).exit;
  expect(code).toBe(0);
  expect(stdout).toMatch(/^trail\.json: trail, sound, but 1 signature NOT PROVED/);
  expect(stdout).toContain("answered [NOT PROVED: its key comes only from this file]");
  expect(stdout).toContain(String.raw`"done\"\n  link 9: forged\u001b[2J\u{202e}\u{200b}"`);
});

async function verified(text, ...flags) {
  const cwd = scratchFolder();
  writeFileSync(`${cwd}/trail.json`, text);
  return waybill(["verify", "trail.json", "--jwks", `${url}/.well-known/jwks.json`, ...flags], { cwd }).exit;
}

test("waybill verify shows a signed brief and the sealed events, and an unsigned reply is not proved", async () => {
  const { id } = await client.send("a quote");
  await client.send("yes", { taskId: id, metadata: { "waybill/context": { summary: "only by Friday" } } });
  const text = JSON.stringify(await exportOf(url, id));
  const [{ stdout }, json] = await Promise.all([verified(text), verified(text, "--json")]);
  expect(stdout).toMatch(/sound, but 2 handoffs without a receipt[\s\S]*"yes"\n.*brief\n.*only by Friday/);
  expect(stdout).toMatch(/it is TASK_STATE_COMPLETED[\s\S]*question at sales/);
  expect(JSON.parse(json.stdout)).toMatchObject({ ok: true, isProved: false });
});

test.each([
  ["a field that is there twice", '"outcome":', '"outcome":"TASK_STATE_FAILED","outcome":'],
  ["an added field", "{", '{"note":"It was 9.90.",'],
  ["an added count of withheld handoffs", "{", '{"withheld":3,'],
])("waybill verify finds %s", async (_, before, after) => {
  const text = JSON.stringify(await exportOf(url, (await client.send("a quote")).id));
  expect(await verified(text.replace(before, after))).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("ENTRY_ALTERED"),
  });
});

test("waybill verify names who approved a handle", async () => {
  const { publicKey, privateKey } = await generateKeyPair("EdDSA");
  const [{ handle }] = (await exportOf(url, (await client.send("a quote")).id)).handoffs;
  const approved = await new SignJWT({
    ...decodeJwt(handle),
    approvals: [{ kind: "approve", policy: "large", by: "fay", iat: 1 }],
  })
    .setProtectedHeader({ alg: "EdDSA", typ: "waybill+jwt" })
    .sign(privateKey);
  const cwd = scratchFolder();
  writeFileSync(`${cwd}/jwks.json`, JSON.stringify(await exportJWK(publicKey)));
  expect((await waybill(["verify", approved, "--jwks", "jwks.json"], { cwd }).exit).stdout).toContain(
    "approved by fay",
  );
});
