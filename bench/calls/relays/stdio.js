// `stdio.js PORT COMMAND…`: the floor over stdio. It does the least that lets callers share a child: it renumbers calls.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { bodyOf, listen, sendJson } from "../plain-http.js";

const [port, command, ...args] = process.argv.slice(2);
const child = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
const waiting = new Map();
let lastId = 0;

createInterface({ input: child.stdout }).on("line", (line) => {
  const reply = JSON.parse(line);
  const { id, response } = waiting.get(reply.id);
  waiting.delete(reply.id);
  sendJson(response, { ...reply, id });
});

listen(port, async (request, response) => {
  const message = JSON.parse(await bodyOf(request));
  if (message.id === undefined) sendJson(response);
  else {
    waiting.set(++lastId, { id: message.id, response });
    message.id = lastId;
  }
  child.stdin.write(`${JSON.stringify(message)}\n`);
});
