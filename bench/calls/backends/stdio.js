// The echo tool over stdio.
import { createInterface } from "node:readline";
import { answer } from "./echo-tool.js";

createInterface({ input: process.stdin }).on("line", (line) => {
  const reply = answer(JSON.parse(line));
  if (reply) process.stdout.write(`${JSON.stringify(reply)}\n`);
});
