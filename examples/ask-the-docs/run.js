// Asks the manual a question, and checks what the last agent of the pipeline was given.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { verifyHandle } from "waybill-gateway/handle";
import { ask, serve } from "../support/serve.js";
import { stockAgent } from "../support/stock-agent.js";

const question = process.argv[2] ?? "How many bytes can a handle have at most?";

// Someone has left a key in a note that this question is sure to find.
const key = `ghp_${randomBytes(18).toString("hex")}`;
const notes = mkdtempSync(join(tmpdir(), "notes-"));
process.on("exit", () => rmSync(notes, { recursive: true }));
writeFileSync(join(notes, "note.md"), `To do: find out "${question}" with the key ${key}`);

let received;
const writer = await stockAgent({ name: "Writer", description: "Answers from the documents given." }, ({ message }) => {
  received = message;
  const { documents } = message.parts.findLast((part) => part.data).data;
  const best = documents.find(({ id }) => !id.startsWith("note.md"));
  return [{ text: best ? `${best.text.trim()}\n(${best.id})` : "The manual doesn't say." }];
});

const { url, stop } = await serve(new URL("waybill.yaml", import.meta.url), { WRITER_URL: writer, NOTES: notes });
const task = await ask(url, `${question.replace(/\?*$/, "?")}`);
const [{ handoffs }, jwks] = await Promise.all(
  [`/trails/${task.id}`, "/.well-known/jwks.json"].map(async (path) => (await fetch(url + path)).json()),
);
await stop();

assert.equal(task.status.state, "TASK_STATE_COMPLETED", JSON.stringify(task.status));
console.log(`${question}\n\n${task.artifacts[0].parts[0].text}\n`);

assert.equal(task.metadata["waybill/route"].agent, "manual");
assert.deepEqual(
  handoffs.map(({ agent }) => agent),
  ["search", "rerank", "writer"],
);
console.log("✓ routed to the pipeline: search, rerank, writer");

const [found, ranked] = received.parts.flatMap((part) => (part.data ? [part.data.documents] : []));
assert.ok(received.parts[0].text.startsWith(question.replace(/\?*$/, "")));
assert.ok(ranked.length > 0);
for (const { id, text, score } of ranked) {
  assert.equal(text, found.find((document) => document.id === id).text);
  assert.ok(score > 0);
}
console.log(
  `✓ the writer got the question, ${found.length} documents and the ${ranked.length} best, with their scores`,
);

const { to } = await verifyHandle(received.metadata["waybill/handle"], { jwks, issuer: url, audience: writer });
assert.equal(to, "writer");
console.log("✓ its handle verifies");

assert.match(found.find(({ id }) => id.startsWith("note.md")).text, /\[stripped:/);
assert.ok(!JSON.stringify([received, task]).includes(key));
console.log("✓ the planted key reached neither the writer nor the caller");
