import type { Log } from "../../src/log.ts";

/** Text as one harmless line: what an agent wrote can't move the cursor or forge a line of ours. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]+/gu, " ");
}

/** Logs to standard error: for people on a terminal, and as JSON lines anywhere else. */
export function terminalLog({ verbose }: { verbose?: boolean }): Log {
  return (level, message, fields) => {
    if (level === "debug" && !verbose) return;
    const time = new Date().toISOString();
    const details = Object.entries(fields ?? {}).flatMap(([key, value]) =>
      value === undefined ? [] : `${key}=${value}`,
    );
    const readable = () => printable([time.slice(11, 19), level.padEnd(5), message, ...details].join(" "));
    console.error(process.stderr.isTTY ? readable() : JSON.stringify({ time, level, message, ...fields }));
  };
}

/** Resolves at the first SIGINT or SIGTERM. Later ones are ignored, since npm passes on each that a terminal sends. */
export function stopSignal(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => resolve());
  });
}
