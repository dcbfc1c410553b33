import { createInterface, type Interface } from "node:readline";
import { printable } from "../terminal.ts";

/** Asks on standard error, and reads each answer as a line of standard input, which it leaves alone until then. */
export class Prompt {
  readonly isTerminal = process.stdin.isTTY === true;
  #input: Interface | undefined;
  #lines: AsyncIterator<string> | undefined;

  /** Returns undefined once the input has ended. */
  async ask(label: string): Promise<string | undefined> {
    // Out of raw mode, the terminal edits the line itself, and Ctrl-C stays a signal.
    this.#input ??= createInterface({ input: process.stdin, terminal: false, crlfDelay: Infinity });
    this.#lines ??= this.#input[Symbol.asyncIterator]();
    process.stderr.write(`${printable(label)} `);
    const { done, value } = await this.#lines.next();
    if (done || !this.isTerminal) process.stderr.write("\n");
    return done ? undefined : value.replace(/^\ufeff/, "");
  }

  close(): void {
    if (!this.#input) return;
    this.#input.close();
    process.stdin.destroy();
  }
}
