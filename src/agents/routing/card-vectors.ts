import type { Catalog, Offer } from "../../../cards/catalog.ts";
import { splitCamelCase } from "../../../cards/ranking/words.ts";
import { fromBase64, sha256, toBase64 } from "../../../protocol/encoding.ts";
import { WaybillError } from "../../../protocol/errors.ts";
import type { Endpoint } from "../../config/sections/model-endpoint.ts";
import { collection, type Documents } from "../../io/documents.ts";
import type { Models } from "../models/models.ts";
import { VectorList } from "./vector-list.ts";

export const CARD_VECTORS = collection<StoredVector>("card-vector");
/** Small models read 512 tokens, and some servers refuse more. */
export const MAX_CHARACTERS_EMBEDDED = 1000;
const BATCH = { texts: 32, timeout: 60_000 };
const PAGE_SIZE = 100;

/** A skill has one record, which its next version replaces. */
export interface StoredVector {
  /** A digest of the model and the embedded text. */
  digest: string;
  /** 32-bit floats, in base64. */
  vector: string;
}

export interface CardVectorsOptions {
  endpoint: Endpoint;
  models: Models;
  documents: Documents;
  signal: AbortSignal;
}

/** The latest vector of each offer. Gateways that share an offer, as the shards of a Worker do, share this too. */
const sharedVectors = new WeakMap<Offer, { digest: string; vector: Float32Array }>();

/** Each skill's embedding under one model. It is fetched once and stored, so it survives a restart. */
export class CardVectors {
  readonly #options: CardVectorsOptions;
  readonly #vectors = new WeakMap<Offer, Float32Array>();
  readonly #lists = new WeakMap<readonly Offer[], VectorList>();
  #filling: Promise<void> | undefined;

  constructor(options: CardVectorsOptions) {
    this.#options = { ...options, endpoint: { ...options.endpoint, timeout: BATCH.timeout } };
  }

  /** The vectors of some offers, once all of them are known. */
  async of(offers: readonly Offer[], size: number, catalog: Catalog): Promise<VectorList> {
    for (;;) {
      // A vector of another size is another model's: a local server may load a new one under the old name.
      const known = this.#lists.get(offers);
      if (known?.size === size) return known;
      const missing = offers.filter((offer) => this.#vectors.get(offer)?.length !== size);
      if (missing.length === 0) {
        const list = new VectorList(
          offers.flatMap((offer) => this.#vectors.get(offer) ?? []),
          size,
        );
        this.#lists.set(offers, list);
        return list;
      }
      this.#filling ??= this.#fill(missing, size, catalog).finally(() => {
        this.#filling = undefined;
      });
      await this.#filling;
    }
  }

  async #fill(offers: Offer[], size: number, catalog: Catalog): Promise<void> {
    const { endpoint, models, documents, signal } = this.#options;
    const unknown = new Map<string, { offer: Offer; text: string; digest: string }>();
    for (const offer of offers) {
      const text = offer.skill.tool ? toolText(offer) : cardText(offer, catalog);
      const digest = await sha256(JSON.stringify([endpoint.url, endpoint.name, endpoint.params, size, text]));
      const shared = sharedVectors.get(offer);
      if (shared?.digest === digest) this.#vectors.set(offer, shared.vector);
      else unknown.set(keyOf(offer), { offer, text, digest });
    }
    if (unknown.size === 0) return;
    const storedKeys: string[] = [];
    for await (const [key, { digest, vector }] of this.#stored()) {
      storedKeys.push(key);
      const card = unknown.get(key);
      if (card?.digest !== digest) continue;
      this.#keep(card.offer, digest, unpack(vector));
      unknown.delete(key);
    }
    const wanted = [...unknown.values()];
    for (let start = 0; start < wanted.length; start += BATCH.texts) {
      const batch = wanted.slice(start, start + BATCH.texts);
      const texts = batch.map(({ text }) => text);
      const vectors = await models.embed(endpoint, texts, { signal });
      const puts = batch.map(async ({ offer, digest }, index) => {
        const vector = normalize(vectors[index] ?? []);
        if (vector.length !== size)
          throw new WaybillError("MODEL_REFUSED", `The vectors of ${endpoint.name} vary in size.`);
        this.#keep(offer, digest, vector);
        await documents.put(CARD_VECTORS, keyOf(offer), { digest, vector: toBase64(new Uint8Array(vector.buffer)) });
      });
      await Promise.all(puts);
    }
    const current = new Set([...catalog.values()].flatMap((listing) => listing.offers.map(keyOf)));
    for (const key of storedKeys) if (!current.has(key)) await documents.delete(CARD_VECTORS, key);
  }

  /** Reads by pages, since all the vectors as text are larger than all of them as numbers. */
  async *#stored(): AsyncGenerator<[string, StoredVector]> {
    let after: string | undefined;
    do {
      const { entries, next } = await this.#options.documents.list(CARD_VECTORS, { after, limit: PAGE_SIZE });
      yield* entries;
      after = next;
    } while (after !== undefined);
  }

  #keep(offer: Offer, digest: string, vector: Float32Array): void {
    const known = sharedVectors.get(offer);
    const shared = known?.digest === digest ? known : { digest, vector };
    sharedVectors.set(offer, shared);
    this.#vectors.set(offer, shared.vector);
  }
}

/** The text that describes a skill to a model, with the most useful parts first. */
export function cardText({ agent, skill }: Offer, catalog: Catalog): string {
  const { name, description, tags, examples = [] } = skill;
  const owner = [agent, catalog.get(agent)?.profile?.description].filter(Boolean).join(": ");
  const lines = [`${name}: ${description}`, owner.slice(0, MAX_CHARACTERS_EMBEDDED / 5), tags.join(", "), ...examples];
  return truncate(lines.filter(Boolean).join("\n"), MAX_CHARACTERS_EMBEDDED);
}

/** A tool is embedded without its server's description, which would make hundreds of them look alike. */
function toolText({ skill: { name, description, tags, examples = [] } }: Offer): string {
  const title = splitCamelCase(name.slice(0, MAX_CHARACTERS_EMBEDDED)).replace(/[_/-]+/g, " ");
  const lines = [`${title}: ${description}`, tags.filter((tag) => tag !== "tool").join(", "), ...examples];
  return truncate(lines.filter(Boolean).join("\n"), MAX_CHARACTERS_EMBEDDED);
}

/** Cuts a text to a length, without leaving half a surrogate pair, which strict servers refuse. */
export function truncate(text: string, length: number): string {
  return text.slice(0, length).replace(/\p{Surrogate}/gu, "");
}

export function normalize(vector: number[]): Float32Array {
  const length = Math.sqrt(vector.reduce((sum, value) => sum + value * value, 0));
  return Float32Array.from(vector, (value) => value / length || 0);
}

function keyOf({ agent, id }: Offer): string {
  return `${agent}/${id}`;
}

function unpack(text: string): Float32Array {
  return new Float32Array(Uint8Array.from(fromBase64(text)).buffer);
}
