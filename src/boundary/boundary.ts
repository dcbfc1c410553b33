import type { Part } from "../../protocol/a2a/model.ts";
import type { JsonObject } from "../../protocol/json.ts";
import { withoutOurKeys } from "../../protocol/metadata.ts";
import type { Inquiry, Report } from "../handoff/agent.ts";
import { hold } from "./held.ts";
import { Scanner } from "./scanner.ts";
import { type Finding, Sweep } from "./sweep.ts";

declare const cleared: unique symbol;

/** A value that has passed the boundary. Only this folder can make one, and `seal` takes nothing else. */
export type Cleared<T> = T & { readonly [cleared]: true };

/** What a caller sends for an agent, once the protocol's own fields are lifted out. */
export interface Content {
  parts: Part[];
  metadata?: JsonObject;
  /** The brief: `waybill/context`. */
  context?: JsonObject;
  extensions?: string[];
  acceptedOutputModes?: string[];
}

export interface Crossing<T> {
  value: Cleared<T>;
  findings: Finding[];
}

/** What holds for one crossing alone. */
export interface Terms {
  /** More secrets to strip, such as the caller's credential. */
  secrets?: readonly string[];
  /** The JSON Pointers at which `allow` lets a secret through. */
  allow?: readonly string[];
  /** Takes the secrets that were let through. They belong in the vault. */
  held?: string[];
}

/** What may cross to and from an agent. It runs both ways, before anything is routed, stored or logged. */
export class ContextBoundary {
  #secrets: readonly string[];
  #scanner: Scanner;

  constructor(secrets: readonly string[]) {
    this.#secrets = secrets;
    this.#scanner = new Scanner({ secrets });
  }

  /** Adds a secret that was obtained at run time, such as an agent's access token. */
  learn(secret: string): void {
    this.#scanner = this.#scannerWith([secret]);
  }

  /** Clears what a caller sends. */
  admit({ parts, metadata, ...rest }: Content, terms: Terms): Crossing<Content> {
    const kept = this.#hold(parts, terms);
    const sweep = this.#sweep([...(terms.secrets ?? []), ...(terms.held ?? [])]);
    const value = {
      ...sweep.json({ ...rest, metadata: withoutOurKeys(metadata) }, ""),
      parts: sweep.parts(kept, "/parts"),
    };
    return crossing(value, sweep);
  }

  /** Clears what an agent reports, for as long as one stream of reports lasts. */
  returning(terms: Terms): (report: Report) => Crossing<Report> {
    return ({ artifacts, status, metadata, ...rest }) => {
      const kept = artifacts?.map(({ artifact }) => this.#hold(artifact.parts, terms));
      const sweep = this.#sweep([...(terms.secrets ?? []), ...(terms.held ?? [])]);
      const clear = <T extends { parts?: Part[]; metadata?: JsonObject }>({ parts, ...holder }: T, path: string) => ({
        ...sweep.json({ ...holder, metadata: withoutOurKeys(holder.metadata) }, path),
        parts: sweep.parts(parts ?? [], `${path}/parts`),
      });
      const value: Report = {
        ...rest,
        artifacts: artifacts?.map((chunk, index) => ({
          ...chunk,
          artifact: clear({ ...chunk.artifact, parts: kept?.[index] }, `/artifacts/${index}`),
        })),
        status: status && clear(status, "/status/message"),
        metadata: sweep.json(withoutOurKeys(metadata), "/metadata"),
      };
      return crossing(value, sweep);
    };
  }

  /** Clears what is asked of an agent that is not work. */
  inquiry({ method, params }: Inquiry, secrets: readonly string[]): Cleared<Inquiry> {
    const sweep = this.#sweep(secrets);
    return crossing({ method, params: sweep.exchange(params) }, sweep).value;
  }

  /** Clears what an agent answers to an inquiry. */
  answer(result: JsonObject, secrets: readonly string[]): JsonObject {
    return this.#sweep(secrets).exchange(result);
  }

  /** Clears anything else: a card, an error, a line of a log. */
  strip<T>(value: T, secrets: readonly string[] = []): Crossing<T> {
    const sweep = this.#sweep(secrets);
    return crossing(sweep.json(value, ""), sweep);
  }

  #hold(parts: Part[], { allow = [], held = [], secrets = [] }: Terms): Part[] {
    const isOurs = (value: string) => this.#scannerWith(secrets).stripKnown(value, () => {}) !== value;
    return hold(parts, allow, held, isOurs);
  }

  #sweep(secrets: readonly string[]): Sweep {
    return new Sweep(this.#scannerWith(secrets));
  }

  #scannerWith(secrets: readonly string[]): Scanner {
    const more = secrets.filter((secret) => !this.#secrets.includes(secret));
    return more.length === 0 ? this.#scanner : this.#scanner.with(more);
  }
}

function crossing<T>(value: T, { findings }: Sweep): Crossing<T> {
  return { value: value as Cleared<T>, findings };
}
