export type LogLevel = "debug" | "info" | "warn" | "error";

/** Takes one line for the operator. Lines pass the boundary first, and never hold a payload. */
export type Log = (level: LogLevel, message: string, fields?: Record<string, string | number | undefined>) => void;

/** Warnings and errors as JSON lines, so that what an agent wrote stays one quoted value. */
export const consoleLog: Log = (level, message, fields) => {
  if (level !== "warn" && level !== "error") return;
  console.error(JSON.stringify({ time: new Date().toISOString(), level, message, ...fields }));
};
