import type { JSONWebKeySet, JWK } from "jose";
import { dataOf, STATE, textOf } from "../a2a/model.ts";
import { hasCode, messageOf } from "../errors.ts";
import { algorithmOf, signReceipt } from "../handle/receipt.ts";
import { verifyHandle } from "../handle/verify.ts";
import { check } from "../json.ts";
import { withPlainNumbers } from "../json-text/conversions.ts";
import { fromJson, toJson } from "../json-text/number.ts";
import { connect, type Send } from "./connection.ts";
import { type Job, type JobFunction, reportOf } from "./job.ts";
import { Lease } from "./lease.ts";
import { wholePayload } from "./payload.ts";
import { type Claim, claimSchema, type WorkReport } from "./wire.ts";

export interface WorkOptions {
  /** The gateway's URL. */
  url: string;
  /** The inbox's name. */
  agent: string;
  /** The worker's key, or a function that returns its access token. */
  key?: string | (() => string | Promise<string>);
  /** Claims only work for these skills, and work that names no skill. */
  skills?: string[];
  /** How many jobs run at once. By default, one. */
  concurrency?: number;
  /** The inbox's `audience` setting, if it has one. */
  audience?: string;
  /** A private JWK, with which each question and result gets a receipt. Its public half goes in `receipts`. */
  signingKey?: JWK;
  /** Stops claiming work. Jobs that have begun are finished. */
  signal?: AbortSignal;
  /** Called for errors that the worker survives: an unreachable gateway, a lost lease, a job that threw. */
  onError?(error: unknown): void;
  fetch?: typeof fetch;
}

/**
 * Does an inbox's work until the signal aborts. It rejects only if the gateway refuses to let this worker claim.
 *
 * @example
 * await work({ url: "https://gateway.example.com", agent: "render", key }, async ({ text, signal }) => {
 *   return await render(text, { signal });
 * });
 */
export async function work(options: WorkOptions, run: JobFunction): Promise<void> {
  const { concurrency = 1, signal } = options;
  if (!Number.isInteger(concurrency) || concurrency < 1) throw new TypeError("concurrency is a whole number from 1.");
  if (options.signingKey) algorithmOf(options.signingKey);
  const worker = new Worker(options, run);
  const stops = Array.from({ length: concurrency }, () => new AbortController());
  const stop = () => {
    for (const each of stops) each.abort();
  };
  if (signal?.aborted) return;
  signal?.addEventListener("abort", stop);
  const loops = stops.map((each) => worker.loop(each.signal).finally(stop));
  await Promise.allSettled(loops);
  signal?.removeEventListener("abort", stop);
  await Promise.all(loops);
}

class Worker {
  readonly #options: WorkOptions;
  readonly #run: JobFunction;
  readonly #base: string;
  readonly #send: Send;
  readonly #onError: (error: unknown) => void;
  #jwks: JSONWebKeySet = { keys: [] };

  constructor(options: WorkOptions, run: JobFunction) {
    this.#options = options;
    this.#run = run;
    this.#base = new URL(options.url).href.replace(/\/+$/, "");
    this.#onError = options.onError ?? ((error) => console.error(`${options.agent}: ${messageOf(error)}`));
    this.#send = connect({ fetch: options.fetch ?? ((url, init) => fetch(url, init)), onError: this.#onError });
  }

  async loop(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const claim = await this.#post("claim?wait=25s", { skills: this.#options.skills }, signal).catch((error) => {
        if (!signal.aborted) throw error;
      });
      if (claim) await this.#serve(check(claimSchema, withPlainNumbers(fromJson(claim)), "INVALID_PARAMS", "claim"));
    }
  }

  async #serve(claim: Claim): Promise<void> {
    const path = `leases/${encodeURIComponent(claim.lease)}`;
    const lease = new Lease((report, signal) => this.#post(path, report, signal), claim.ttl);
    // A handle that has not verified gets no receipt.
    let job: Job | undefined;
    const close = async (report: WorkReport) => {
      const { signingKey: key } = this.#options;
      const receipt = key && job && (await signReceipt({ ...report, handle: claim.handle, key }));
      await lease.report({ ...report, receipt });
    };
    try {
      job = await this.#open(claim, lease);
      await close(reportOf(await this.#run(job)));
    } catch (error) {
      this.#onError(lease.signal.reason ?? error);
      const failure: WorkReport = { state: STATE.failed, parts: [{ text: messageOf(error) }] };
      if (!lease.signal.aborted) await close(failure).catch(this.#onError);
    } finally {
      lease.close();
    }
  }

  async #open({ handle, delivery, trace, history = [], parts: partsWithSecrets }: Claim, lease: Lease): Promise<Job> {
    const { signal } = lease;
    const read = (url: string) => this.#send(url, { signal });
    const verify = () =>
      verifyHandle(handle, { jwks: this.#jwks, audience: this.#options.audience ?? this.#options.agent });
    const claims = await verify().catch(async (error) => {
      if (!hasCode(error, "HANDLE_UNKNOWN_KEY")) throw error;
      this.#jwks = JSON.parse(await read(`${this.#base}/.well-known/jwks.json`));
      return verify();
    });
    const { skill, context, parts: sealed } = await wholePayload(claims.payload, read);
    const parts = partsWithSecrets ?? sealed;
    const progress = (text: string) => lease.report({ state: STATE.working, parts: [{ text }] }).catch(this.#onError);
    const message = { text: textOf(parts), data: dataOf(parts), parts, skill, context, history };
    return { ...message, delivery, trace, handle, claims, signal, progress };
  }

  async #post(path: string, body: object, signal: AbortSignal): Promise<string> {
    const { agent, key } = this.#options;
    const credential = typeof key === "function" ? await key() : key;
    const headers = {
      "content-type": "application/json",
      ...(credential && { authorization: `Bearer ${credential}` }),
    };
    const url = `${this.#base}/inbox/${encodeURIComponent(agent)}/${path}`;
    return this.#send(url, { method: "POST", headers, body: toJson(body), signal });
  }
}
