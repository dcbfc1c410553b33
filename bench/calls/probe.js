/**
 * Preloaded into every measured process, where it answers process.js over the IPC channel. Asking the process itself
 * counts all its threads and none of its children, to the microsecond, on any system. It does nothing between questions.
 */
import { readFileSync, writeFileSync } from "node:fs";
import { isMainThread } from "node:worker_threads";

/** Linux carries `maxRSS` over from the parent across `exec`, so there it would show the benchmark's own size. */
function peakBytes() {
  if (process.platform !== "linux") return process.resourceUsage().maxRSS * 1024;
  const peak = /^VmHWM:\s+(\d+) kB/m.exec(readFileSync("/proc/self/status", "utf8"));
  if (!peak) throw new Error("This kernel gives no VmHWM in /proc/self/status, so peak memory can't be read.");
  return Number(peak[1]) * 1024;
}

let inspector;

const ANSWERS = {
  usage() {
    const { user, system } = process.cpuUsage();
    return { cpuMicros: user + system, residentBytes: process.memoryUsage.rss(), peakBytes: peakBytes() };
  },
  async startProfile() {
    const { Session } = await import("node:inspector/promises");
    inspector = new Session();
    inspector.connect();
    await inspector.post("Profiler.enable");
    await inspector.post("Profiler.setSamplingInterval", { interval: 250 });
    await inspector.post("Profiler.start");
  },
  async saveProfile(file) {
    const { profile } = await inspector.post("Profiler.stop");
    inspector.disconnect();
    writeFileSync(file, JSON.stringify(profile));
  },
};

if (isMainThread && process.send) {
  process.on("message", async ({ question, argument }) => process.send({ answer: await ANSWERS[question](argument) }));
  // However the benchmark ends, it leaves no server behind.
  process.on("disconnect", () => process.kill(-process.pid, "SIGKILL"));
}
