import { accessSync, constants, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { cachedDataVersionTag } from "node:v8";
import { Script } from "node:vm";
import { crc32 } from "node:zlib";

export interface Loaded<Exports> {
  exports: Exports;
  /** Keeps what has been compiled by now for later starts. It is missing if that is done, or can't be. */
  keep?(): void;
}

/**
 * Runs a CommonJS file with the code that V8 compiled for it before, which `folder` holds. Node's own compile cache is
 * made before a file runs, and so lacks nearly all of its functions.
 */
export function loadCompiled<Exports>(file: string, folder: string): Loaded<Exports> {
  const source = readFileSync(file);
  // The tag stands for V8's version and flags. V8 itself checks no more of a source than its length.
  const cache = join(folder, `${cachedDataVersionTag()}.code`);
  const cachedData = readCode(cache, source);
  const wrapped = `(function (exports, require, __filename) {${source}\n})`;
  const script = new Script(wrapped, { filename: file, cachedData });
  const exports = {} as Exports;
  script.runInThisContext()(exports, createRequire(file), file);
  if ((cachedData && !script.cachedDataRejected) || !isWritable(folder)) return { exports };
  return { exports, keep: () => writeCode(cache, source, script) };
}

/** It ends a cache, so that one which is damaged, half written or for another source is not run. */
function checksumOf(source: Buffer, code: Buffer): Buffer {
  const checksum = Buffer.alloc(4);
  checksum.writeUInt32BE(crc32(code, crc32(source)));
  return checksum;
}

function readCode(cache: string, source: Buffer): Buffer | undefined {
  try {
    const stored = readFileSync(cache);
    const code = stored.subarray(0, -4);
    return checksumOf(source, code).equals(stored.subarray(-4)) ? code : undefined;
  } catch {
    return undefined;
  }
}

function isWritable(folder: string): boolean {
  try {
    mkdirSync(folder, { recursive: true });
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

function writeCode(cache: string, source: Buffer, script: Script): void {
  const code = script.createCachedData();
  try {
    writeFileSync(cache, Buffer.concat([code, checksumOf(source, code)]), { mode: 0o644 });
  } catch {
    // The next start compiles anew.
  }
}
