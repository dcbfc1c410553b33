// An MCP server over stdio, whose tool takes a number and gives a log of that many bytes.
import { createInterface } from "node:readline";
import { answer } from "../calls/backends/echo-tool.js";

function logOf(bytes) {
  let text = "";
  for (let n = 0; text.length < bytes; n++) {
    text += `2026-01-01T00:00:00Z INFO "GET /orders/${n}?page=2" was served in ${n % 997} ms by worker-${n % 16}\n`;
  }
  return text.slice(0, bytes);
}

createInterface({ input: process.stdin }).on("line", (line) => {
  const request = JSON.parse(line);
  const given = request.params?.arguments;
  if (given) given.message = logOf(Number(given.message));
  const reply = answer(request);
  if (reply) process.stdout.write(`${JSON.stringify(reply)}\n`);
});
