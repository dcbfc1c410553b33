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

/** npm passes on each signal that a terminal sends, so one press of Ctrl-C may arrive twice. */
const ECHO_MS = 300;

/** Resolves at the next of these signals. `after` is the time of an earlier one, whose echo doesn't count. */
export function nextSignal(signals: NodeJS.Signals[], after = 0): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of signals) process.on(signal, () => Date.now() > after + ECHO_MS && resolve());
  });
}
