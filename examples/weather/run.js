// Weather hands over to calendar, and a fallback takes what neither can do. It fails if anything goes otherwise.
import assert from "node:assert/strict";
import { ask, serve } from "../support/serve.js";
import { bookings, startCalendar, startFallback, startWeather } from "./agents.js";

const gateway = await serve(new URL("waybill.yaml", import.meta.url), {
  WEATHER_URL: await startWeather(),
  CALENDAR_URL: await startCalendar(),
  FALLBACK_URL: await startFallback(),
});

/** Asks, shows the answer, and gives the agents that the task's trail names. */
async function converse(question) {
  const task = await ask(gateway.url, question);
  const { handoffs } = await (await fetch(`${gateway.url}/trails/${task.id}`)).json();
  const agents = handoffs.map(({ agent }) => agent);
  const answer = task.artifacts.flatMap(({ parts }) => parts.map(({ text }) => text)).join(" ");
  console.log(`> ${question}\n${agents.join(" → ")}: ${answer}\n`);
  assert.equal(task.status.state, "TASK_STATE_COMPLETED");
  return { agents, answer };
}

try {
  const question = "What is the weather tomorrow? Book a meeting if it rains";
  assert.deepEqual(await converse(question), {
    agents: ["weather", "calendar"],
    answer: "The forecast for tomorrow is rain. Booked a meeting for tomorrow at 10:00.",
  });
  assert.deepEqual((await converse("What is the weather today? Book a meeting if it rains")).agents, ["weather"]);
  assert.deepEqual(bookings, [
    { day: "tomorrow", read: `${question}\nResult from weather:\nThe forecast for tomorrow is rain.` },
  ]);
  assert.deepEqual((await converse("Book a meeting today")).agents, ["calendar"]);
  assert.deepEqual((await converse("Translate this poem into French")).agents, ["fallback"]);
} finally {
  await gateway.stop();
}
console.log("✓ the calendar was handed the request and the forecast, only when it rained");
