// Asks the manual a question. The writer first invents a number, and the run checks that the judge catches it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { pythonFor } from "../support/python.js";
import { scriptedModel } from "../support/scripted-model.js";
import { ask, serve } from "../support/serve.js";

const here = (path) => new URL(path, import.meta.url);
const question = process.argv[2] ?? "What should I do when the signing key is compromised?";
const INVENTED = "987,654";

const PYTHON = pythonFor(here("requirements.txt"));
const env = { ...process.env, HF_HUB_DISABLE_TELEMETRY: "1" };
const download = () => execFileSync(PYTHON, [fileURLToPath(here("download.py"))], { env, encoding: "utf8" }).trim();
const EMBEDDINGS = process.env.EMBEDDINGS ?? download();

// The script invents its first draft. Once it is corrected, it quotes the best document.
const corrections = [];
const MODEL_URL = await scriptedModel((messages) => {
  const [request, correction] = messages.filter(({ role }) => role === "user").map(({ content }) => content);
  if (!correction) return { content: `Wait for ${INVENTED} seconds.` };
  corrections.push(correction);
  const [best] = JSON.parse(request.match(/^\{"documents".*/gm).at(-1)).documents;
  return { content: `${best.text.trim()}\n(${best.id})` };
});

const { url, stop } = await serve(here("waybill.yaml"), { PYTHON, EMBEDDINGS, MODEL_URL });
const task = await ask(url, question);
const { handoffs } = await (await fetch(`${url}/trails/${task.id}`)).json();
await stop();

assert.equal(task.status.state, "TASK_STATE_COMPLETED", JSON.stringify(task.status));
console.log(`${question}\n\n${task.artifacts[0].parts[0].text}\n`);

assert.deepEqual(
  handoffs.map(({ agent }) => agent),
  ["search", "rerank", "writer", "judge", "judge"],
);
console.log("✓ FAISS searched, the reranker chose, and Guardrails judged two drafts");

assert.equal(corrections.length, 1);
assert.ok(corrections[0].includes(`The documents don't have ${INVENTED}.`), corrections[0]);
assert.ok(!JSON.stringify(task).includes(INVENTED));
console.log("✓ the writer was told which number it had invented, and the caller never saw it");
