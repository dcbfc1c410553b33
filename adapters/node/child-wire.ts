import { spawn } from "node:child_process";
import { resolve } from "node:path";
import type { Readable } from "node:stream";
import { WaybillError } from "../../protocol/errors.ts";
import { isObject, type JsonObject } from "../../protocol/json.ts";
import type { AgentSetup } from "../../src/handoff/agent.ts";
import { parseReply, replyTooLarge } from "../../src/handoff/link.ts";
import type { Dial } from "../mcp/wire.ts";

/** All of our environment that a child gets: what a program needs to start, and no credential. */
const INHERITED = [
  ...["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER"],
  ...["APPDATA", "LOCALAPPDATA", "PATHEXT", "PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "USERPROFILE"],
];
const STDERR_LINE_BYTES = 16_384;
const KILL_AFTER_MS = 2000;

/** MCP over the standard streams of a child process. `directory` is what relative paths start from. */
export function childWire({ name, config, limits, log }: AgentSetup, directory: string): Dial {
  const { command = "", args = [], env, cwd = "." } = config;
  return (onMessage) => {
    const inherited = Object.fromEntries(INHERITED.map((key) => [key, process.env[key]]));
    const child = spawn(command, args, { cwd: resolve(directory, cwd), env: { ...inherited, ...env } });
    const pending = new Map<string, { resolve(reply: JsonObject): void; reject(error: unknown): void }>();
    let ending: WaybillError | undefined;
    let lastWords = "";

    const failAll = (error: WaybillError) => {
      for (const { reject } of pending.values()) reject(error);
    };
    const exited = new Promise<void>((done) => {
      const end = (error: WaybillError) => {
        ending ??= error;
        failAll(ending);
        done();
      };
      child.on("error", ({ message }) =>
        end(new WaybillError("AGENT_UNREACHABLE", `${name} can't be started: ${message}.`)),
      );
      child.on("close", (code, signal) =>
        end(new WaybillError("OUTCOME_UNKNOWN", `${name} exited (${signal ?? code}). ${lastWords}`.trim())),
      );
    });
    child.stdin.on("error", () => {});

    readLines(child.stderr, STDERR_LINE_BYTES, (line) => {
      if (!line) return;
      if (/error/i.test(line) || !/error/i.test(lastWords)) lastWords = line;
      log("debug", line, { agent: name });
    });
    readLines(child.stdout, limits.replyBytes, (line) => {
      if (line === undefined) return failAll(replyTooLarge(name, limits));
      let message: unknown;
      try {
        message = parseReply(line, name, limits);
      } catch {
        return; // Servers print banners and logs where only messages belong.
      }
      if (!isObject(message)) return;
      if (typeof message.method === "string") onMessage(message);
      else pending.get(String(message.id))?.resolve(message);
    });

    const write = (message: JsonObject) => {
      if (ending) throw new WaybillError("AGENT_UNREACHABLE", ending.message);
      child.stdin.write(`${JSON.stringify(message)}\n`);
    };
    return {
      mayIgnore: true,
      get isOpen() {
        return ending === undefined;
      },
      async request(message, { signal }) {
        signal.throwIfAborted();
        const id = String(message.id);
        const abort = () => pending.get(id)?.reject(signal.reason);
        signal.addEventListener("abort", abort);
        try {
          write(message);
          return await new Promise((resolve, reject) => pending.set(id, { resolve, reject }));
        } finally {
          pending.delete(id);
          signal.removeEventListener("abort", abort);
        }
      },
      post: async (message) => write(message),
      async close() {
        child.stdin.end();
        child.kill();
        const kill = setTimeout(() => {
          child.kill("SIGKILL");
          for (const stream of child.stdio) stream?.destroy();
        }, KILL_AFTER_MS);
        await exited;
        clearTimeout(kill);
      },
    };
  };
}

/** Gives each line of a stream, in linear time. One that is over the limit is dropped, and given as nothing. */
function readLines(stream: Readable, limit: number, onLine: (line: string | undefined) => void): void {
  let pieces: Buffer[] = [];
  let size = 0;
  stream.on("data", (chunk: Buffer) => {
    for (let start = 0; start < chunk.length; ) {
      const newline = chunk.indexOf(10, start);
      const piece = chunk.subarray(start, newline < 0 ? undefined : newline);
      size += piece.length;
      if (size <= limit) pieces.push(piece);
      if (newline < 0) return;
      const line = size <= limit ? Buffer.concat(pieces).toString().trim() : undefined;
      [pieces, size, start] = [[], 0, newline + 1];
      onLine(line);
    }
  });
}
