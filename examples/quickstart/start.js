// Starts the greeter, then `waybill serve` in front of it. Further arguments go to `waybill serve`.
import { spawn } from "node:child_process";
import { fileURLToPath } from "node:url";
import { stockAgent } from "../support/stock-agent.js";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

const greet = { id: "greet", name: "Greet", description: "Greets the person whose name it is sent.", tags: ["demo"] };
const greeter = await stockAgent(
  { name: "Greeter", description: "Greets people by name.", skills: [greet] },
  ({ text }) => [{ text: `Hello, ${text || "stranger"}!` }],
);

const gateway = spawn(
  process.execPath,
  [path("../../dist/adapters/node/main.js"), "serve", "--config", path("waybill.yaml"), ...process.argv.slice(2)],
  { stdio: "inherit", env: { ...process.env, GREETER_URL: greeter } },
);
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => gateway.kill("SIGTERM"));
gateway.on("exit", (code) => process.exit(code ?? 1));
