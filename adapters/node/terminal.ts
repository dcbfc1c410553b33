import { choiceIn, LEVELS, type Log, type LogLevel, logFrom } from "../../src/io/log.ts";

/** Makes text one line without controls, so that an agent's words can't move the cursor or forge a line of ours. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]+/gu, " ");
}

export const LOG_FORMATS = ["text", "json"] as const;

export interface LogFlags {
  verbose?: boolean;
  logLevel?: LogLevel;
  logFormat?: (typeof LOG_FORMATS)[number];
}

/** Logs to standard error: by default for people on a terminal, and as JSON lines anywhere else. */
export function terminalLog({ verbose, logLevel, logFormat }: LogFlags): Log {
  const least = logLevel ?? (verbose ? "debug" : choiceIn(process.env, "WAYBILL_LOG_LEVEL", LEVELS)) ?? "info";
  const format = logFormat ?? choiceIn(process.env, "WAYBILL_LOG_FORMAT", LOG_FORMATS);
  const isText = format ? format === "text" : process.stderr.isTTY;
  return logFrom(least, (level, message, fields) => {
    const time = new Date().toISOString();
    if (!isText) return console.error(JSON.stringify({ time, level, message, ...fields }));
    const details = Object.entries(fields ?? {}).flatMap(([key, value]) =>
      value === undefined ? [] : `${key}=${value}`,
    );
    console.error(printable([time.slice(11, 19), level.padEnd(5), message, ...details].join(" ")));
  });
}

/** npm passes on each signal that a terminal sends, so one press of Ctrl-C may arrive twice. */
const ECHO_MS = 300;

/** Resolves at the next of these signals. `after` is the time of an earlier one, whose echo doesn't count. */
export function nextSignal(signals: NodeJS.Signals[], after = 0): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of signals) process.on(signal, () => Date.now() > after + ECHO_MS && resolve());
  });
}
