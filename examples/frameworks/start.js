// An OpenAI agent hands a task to a Google ADK agent through the gateway. It fails if anything goes otherwise.
import assert from "node:assert/strict";
import { serve } from "../support/serve.js";
import { read, startBilling } from "./billing.js";
import { askDesk } from "./support-desk.js";

const gateway = await serve(new URL("waybill.yaml", import.meta.url), { BILLING_URL: await startBilling() });
try {
  const token = crypto.randomUUID();
  const request = `Please refund order 1042. My client sends Authorization: Bearer ${token}`;
  const { answer, taskId } = await askDesk(gateway.url, request);
  const { handoffs } = await (await fetch(`${gateway.url}/trails/${taskId}`)).json();
  console.log(`> ${request}\nbilling (ADK) read: ${read[0]}\ndesk (OpenAI) answered: ${answer}\n`);

  assert.equal(answer, "Billing says: Order 1042 is refunded.");
  assert.equal(read.length, 1);
  assert.ok(!read[0].includes(token));
  assert.deepEqual(
    handoffs.map(({ agent, outcome, stripped }) => ({ agent, outcome, stripped: stripped.length })),
    [{ agent: "billing", outcome: "TASK_STATE_COMPLETED", stripped: 1 }],
  );
} finally {
  await gateway.stop();
}
console.log("✓ the task went from one framework to the other, without the token, and is on record");
