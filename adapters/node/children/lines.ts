import type { Readable } from "node:stream";
import { EDGE_LENGTH } from "../../mcp/wires/duplex.ts";

export interface LineReader {
  /** The most bytes of one line that are kept. */
  limit: number;
  onLine(line: string): void;
  /** Called for a line that is over the limit, of which only the ends were kept. */
  onOverflow?(ends: { head: string; tail: string }): void;
}

/** Splits a stream into lines, in linear time and bounded memory. */
export function readLines(stream: Readable, { limit, onLine, onOverflow }: LineReader): void {
  let pieces: Buffer[] = [];
  let size = 0;
  let ends: { head: string; tail: string } | undefined;
  stream.on("data", (chunk: Buffer) => {
    for (let start = 0; start < chunk.length; ) {
      const newline = chunk.indexOf(10, start);
      const piece = chunk.subarray(start, newline < 0 ? undefined : newline);
      pieces.push(piece);
      size += piece.length;
      if (size > limit) {
        const dropped = Buffer.concat(pieces.splice(0));
        const tail = `${ends?.tail ?? ""}${dropped.subarray(-EDGE_LENGTH)}`.slice(-EDGE_LENGTH);
        ends = { head: ends?.head ?? String(dropped.subarray(0, EDGE_LENGTH)), tail };
      }
      if (newline < 0) return;
      if (ends) onOverflow?.(ends);
      else onLine((pieces.length === 1 ? piece : Buffer.concat(pieces)).toString().trim());
      [pieces, size, ends, start] = [[], 0, undefined, newline + 1];
    }
  });
}
