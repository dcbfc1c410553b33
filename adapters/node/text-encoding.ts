/** PowerShell and Notepad save UTF-16. Text that begins in ASCII, or with a BOM, shows it in two bytes (YAML §5.2). */
export function encodingOf([first, second]: Uint8Array): "utf-8" | "utf-16le" | "utf-16be" {
  if (first === 0xfe || first === 0) return "utf-16be";
  return first === 0xff || second === 0 ? "utf-16le" : "utf-8";
}
