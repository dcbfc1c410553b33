/** Figures as words. */

const HALF_A_YEAR_MS = 182 * 86_400_000;

export function count(number: number, noun: string, plural = `${noun}s`): string {
  return `${number.toLocaleString()} ${number === 1 ? noun : plural}`;
}

/** Of another day's time, the seconds are left out, and of a distant one all but the date. */
export function clock(iso: string, { hasSeconds = true } = {}): string {
  const [date, now] = [new Date(iso), new Date()];
  const day = { month: "short", day: "numeric" } as const;
  const time = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;
  if (Math.abs(date.getTime() - now.getTime()) > HALF_A_YEAR_MS)
    return date.toLocaleString([], { ...day, year: "numeric" });
  if (date.toDateString() !== now.toDateString()) return date.toLocaleString([], { ...day, ...time });
  return date.toLocaleString([], { ...time, second: hasSeconds ? "2-digit" : undefined });
}

export function duration(milliseconds: number): string {
  const seconds = Math.max(0, milliseconds) / 1000;
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${Math.floor(seconds % 60)} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function size(bytes: number): string {
  const units = ["kB", "MB", "GB", "TB"];
  const power = Math.min(units.length, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return power === 0 ? count(bytes, "byte") : `${Number((bytes / 1000 ** power).toPrecision(3))} ${units[power - 1]}`;
}
