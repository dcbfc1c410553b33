import { once } from "node:events";
import { a2aAgent } from "./a2a-agent.js";

export const SIGN_IN_URL = "https://login.example/start?flow=7";
export const ORDER_FORM = {
  type: "object",
  properties: { size: { type: "string", enum: ["S", "M"] }, count: { type: "integer" } },
  required: ["size"],
};

const QUESTIONS = {
  ask: ["INPUT_REQUIRED", "Which colour?"],
  form: ["INPUT_REQUIRED", [{ text: "What order?" }, { data: ORDER_FORM }]],
  secret: [
    "INPUT_REQUIRED",
    [{ text: "Log in." }, { data: { type: "object", properties: { password: { type: "string" } } } }],
  ],
  "sign in": ["AUTH_REQUIRED", `Sign in at ${SIGN_IN_URL}.`],
};

/**
 * A streaming A2A agent that does what a message names: it asks one of `QUESTIONS` and echoes the answer, or it
 * works until `release()`. The answer "again" gets a second question, and any other message an echo.
 */
export async function talkingAgent() {
  const gate = new EventTarget();
  const released = ({ signal }) =>
    once(gate, "open", { signal }).then(
      () => true,
      () => false,
    );
  const agent = await a2aAgent({
    card: { capabilities: { streaming: true } },
    async execute(turn) {
      const { text } = turn.message.parts[0];
      const question = turn.isAnswer ? text === "again" && QUESTIONS.ask : QUESTIONS[text];
      if (question) return turn.status(...question);
      if (text === "work") {
        turn.status("WORKING", "reading");
        if (!(await released(turn))) return;
        turn.artifact("one ");
        turn.artifact("two ", { append: true });
        turn.artifact("three", { append: true, lastChunk: true });
      } else turn.artifact(turn.message.parts);
      turn.status("COMPLETED");
    },
  });
  return Object.assign(agent, { release: () => gate.dispatchEvent(new Event("open")) });
}

export const say = (message, more) => ({ name: "agent__echo", arguments: { message, ...more } });
export const taskIdOf = (result) => result._meta["waybill/task"].id;
