import type { Command } from "commander";

/** The exit codes of the commands that distinguish a negative result (1) from being unable to run (2). */
export const EXIT = { done: 0, faulty: 1, unable: 2, waiting: 3, interrupted: 130 };

interface Manual {
  examples: string[];
  /** What each exit code means. */
  exits: Record<number, string>;
}

const failureCodes = new WeakMap<Command, number>();

/** Ends a command's help with its examples and its exit codes. One that lists code 2 fails with it, others with 1. */
export function withManual(command: Command, { examples, exits }: Manual): Command {
  const failure = EXIT.unable in exits ? EXIT.unable : EXIT.faulty;
  failureCodes.set(command, failure);
  const codes = Object.entries(exits).map(([code, meaning]) => `  ${code.padEnd(3)}  ${meaning}`);
  return command
    .addHelpText("after", ["\nExamples:", ...examples.map((line) => `  ${line}`), "\nExit codes:", ...codes].join("\n"))
    .showHelpAfterError("Add --help for the usage and examples.")
    .exitOverride(({ exitCode }) => process.exit(exitCode && failure));
}

export function failureCodeOf(command: Command): number {
  return failureCodes.get(command) ?? EXIT.faulty;
}
