/**
 * Events as the lines of an export, with the seal on the first. They are in ASCII, which no terminal obeys and no shell's
 * code page changes.
 */
export function exportedLines(events: object[], seal: string | undefined): string[] {
  const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return events.map(
    (event, at) => `${JSON.stringify(at === 0 ? { ...event, seal } : event).replace(/[^ -~]/g, escaped)}\n`,
  );
}
