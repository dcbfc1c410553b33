/** llama.cpp's own server on loopback, with the smallest SmolLM2 that follows instructions. */
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { later } from "../../support/cleanup.js";
import { closedPort, standIn } from "../../support/http.js";
import { cached, condaPackage, pypiPackages } from "../../support/on-demand.js";

const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";
const CONVERTER = { gguf: "0.19.0", huggingface_hub: "2.8.0", numpy: "2.4.6", safetensors: "0.8.0" };
const SMALL = ["--threads", "1", "--poll", "0", "--parallel", "1", "--cache-ram", "0"];
const ALONE = ["--host", "127.0.0.1", "--offline", "--no-ui"];

export const CONTEXT_TOKENS = 512;

const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

export const TOOLS_TEMPLATE = ["--chat-template-file", beside("tools.jinja")];

async function modelFile() {
  const folder = await cached(`${MODEL}-q8_0`, async (target) => {
    mkdirSync(target);
    const python = join(await pypiPackages(CONVERTER), "bin", "python");
    const env = { ...process.env, HF_HOME: join(target, "hub"), HF_HUB_DISABLE_TELEMETRY: "1" };
    await promisify(execFile)(python, [beside("to_gguf.py"), MODEL, join(target, "model.gguf")], { env });
    rmSync(env.HF_HOME, { recursive: true });
  });
  return join(folder, "model.gguf");
}

/** `chat(body)` asks the server directly, and `slot()` gives the state of its one slot. */
export async function llamaServer(flags = []) {
  const [bin, model] = await Promise.all([condaPackage("llama.cpp=9222=cpu*", "leave this test out"), modelFile()]);
  const { url } = await closedPort();
  const { origin, port } = new URL(url);
  const words = ["--model", model, "--port", port, "--ctx-size", String(CONTEXT_TOKENS), ...SMALL, ...ALONE, ...flags];
  const child = spawn(join(bin, "llama-server"), words, { env: { MKL_NUM_THREADS: "1", OMP_NUM_THREADS: "1" } });
  const exit = once(child, "close");
  later(() => child.kill("SIGKILL") && exit);
  let log = "";
  await new Promise((resolve, reject) => {
    for (const output of [child.stdout, child.stderr]) {
      output.on("data", (chunk) => {
        log += chunk;
        if (log.includes("all slots are idle")) resolve();
      });
    }
    exit.then(() => reject(new Error(`llama-server exited: ${log}`)), reject);
  });
  const ask = async (path, init) => (await fetch(origin + path, { ...init, headers: { connection: "close" } })).json();
  return {
    url: `${origin}/v1`,
    chat: (body) => ask("/v1/chat/completions", { method: "POST", body: JSON.stringify(body) }),
    slot: async () => (await ask("/slots"))[0],
  };
}

/** Passes each request on to a server, and keeps it in `requests`. */
export async function tapped({ url }) {
  const tap = await standIn(async ({ url: path, body }, response) => {
    const init = { method: "POST", headers: { connection: "close" }, body: JSON.stringify(body) };
    const answer = await fetch(new URL(path, url), init);
    response.writeHead(answer.status, { "content-type": answer.headers.get("content-type") }).end(await answer.text());
  });
  return { url: `${tap.url}/v1`, requests: tap.requests };
}
