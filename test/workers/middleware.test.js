import { expect, test } from "vitest";
import { a2aAgent } from "../support/a2a-agent.js";
import { a2aClient, textOf } from "../support/clients.js";
import { fakeKey } from "../support/secrets.js";
import { startWorker } from "../support/worker-runtime.js";

const script = `
  import waybill, { createWaybillObject, Refusal } from "./index.js";
  export const WaybillObject = createWaybillObject({
    middleware: (env) => [
      ({ caller, parts }, next) => {
        if (parts[0].text === "no") throw new Refusal("Not that.");
        return next({ parts: [{ text: env.GREETING + " " + caller }] });
      },
    ],
  });
  export default waybill;`;

test("a Worker's middleware runs in its objects, with its bindings", async () => {
  const key = fakeKey();
  const config = { agents: { agent: { a2a: (await a2aAgent()).url } }, callers: { me: { key, allow: ["*"] } } };
  const { url } = await startWorker({ config, script, vars: { GREETING: "hello" } });
  const client = await a2aClient(url, { key });
  expect(textOf(await client.send("hi"))).toBe("hello me");
  expect((await client.send("no")).metadata["waybill/error"].code).toBe("HANDOFF_REFUSED");
});
