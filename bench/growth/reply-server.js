// An MCP server over stdio, whose tool takes a number and gives that many bytes: of a log, or with `rows` of a table.
import { createInterface } from "node:readline";
import { answer } from "../calls/backends/echo-tool.js";

function logOf(bytes) {
  let text = "";
  for (let n = 0; text.length < bytes; n++) {
    text += `2026-01-01T00:00:00Z INFO "GET /orders/${n}?page=2" was served in ${n % 997} ms by worker-${n % 16}\n`;
  }
  return text.slice(0, bytes);
}

function rowsOf(bytes) {
  const rows = [];
  for (let size = 0; size < bytes; size += JSON.stringify(rows.at(-1)).length + 1) {
    rows.push({
      id: rows.length,
      customer: `customer-${rows.length % 997}`,
      status: "shipped",
      isLate: rows.length % 7 === 0,
    });
  }
  return rows;
}

createInterface({ input: process.stdin }).on("line", (line) => {
  const request = JSON.parse(line);
  const given = request.params?.arguments;
  const bytes = Number(given?.message);
  const rows = given && process.argv[2] === "rows" ? rowsOf(bytes) : undefined;
  if (given) given.message = rows ? String(rows.length) : logOf(bytes);
  const reply = answer(request);
  if (rows) reply.result.structuredContent = { rows };
  if (reply) process.stdout.write(`${JSON.stringify(reply)}\n`);
});
