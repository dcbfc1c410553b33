/** What leaves the page: files and the clipboard. */

const REVOKE_AFTER_MS = 60_000;

/** The file has no type that a browser would show, so it can't run as a page of our origin. */
export function save(name: string, content: BlobPart[]): string {
  const href = URL.createObjectURL(new Blob(content, { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), REVOKE_AFTER_MS);
  return `${name} is saved.`;
}

export async function copy(text: string): Promise<string> {
  // There is no clipboard for a page on plain HTTP.
  const copied = navigator.clipboard?.writeText(text).then(
    () => true,
    () => false,
  );
  if (!(await copied)) throw new Error("The browser keeps its clipboard from this page. Select the text, and copy it.");
  return "Copied.";
}

/** One line of CSV. A spreadsheet would run a cell that begins like a formula, so that gets an apostrophe. */
export function csvLine(cells: string[]): string {
  return `${cells.map((cell) => `"${cell.replace(/^(?=\s*[=+@-]|[\t\r])/, "'").replaceAll('"', '""')}"`).join(",")}\r\n`;
}
