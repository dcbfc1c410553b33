import pg from "pg";
import { Hints } from "../../sql/hints.ts";

const CHANNEL = "waybill";
const RECONNECT_MS = 500;

/** Hints between nodes, by `LISTEN` and `NOTIFY` on a connection of their own. While that is down they are lost. */
export class NotifiedHints extends Hints {
  readonly #options: pg.ClientConfig;
  readonly #sender = crypto.randomUUID().slice(0, 8);
  readonly #unsent = new Set<string>();
  #client: pg.Client | undefined;
  /** Resolves once the present connection listens, or has failed to. */
  #listening: Promise<void> = Promise.resolve();
  #timer: ReturnType<typeof setTimeout> | undefined;
  #isSending = false;

  constructor(options: pg.ClientConfig) {
    super();
    this.#options = options;
    this.#listen();
  }

  override send(topic: string): void {
    super.send(topic);
    this.#unsent.add(`${this.#sender} ${topic}`);
    if (!this.#isSending) void this.#notify();
  }

  async close(): Promise<void> {
    const client = this.#client;
    this.#client = undefined;
    clearTimeout(this.#timer);
    await client?.end().catch(() => {});
  }

  async #notify(): Promise<void> {
    this.#isSending = true;
    while (this.#unsent.size > 0) {
      await this.#listening;
      const client = this.#client;
      const hints = [...this.#unsent];
      this.#unsent.clear();
      const sql = "SELECT pg_notify($1, hint) FROM unnest($2::text[]) AS hint";
      await client?.query(sql, [CHANNEL, hints]).catch(() => this.#replace(client));
    }
    this.#isSending = false;
  }

  #listen(): void {
    const client = new pg.Client(this.#options);
    const lost = () => this.#replace(client);
    this.#client = client;
    client.on("error", lost).on("notification", ({ payload = "" }) => {
      if (!payload.startsWith(this.#sender)) this.deliver(payload.slice(this.#sender.length + 1));
    });
    // A hint need not wait for the disk.
    this.#listening = client
      .connect()
      .then(() => client.query(`SET synchronous_commit = off; LISTEN ${CHANNEL}`))
      .then(() => this.deliverAll(), lost);
  }

  #replace(client: pg.Client): void {
    if (this.#client !== client) return;
    void this.close();
    this.#timer = setTimeout(() => this.#listen(), RECONNECT_MS);
  }
}
