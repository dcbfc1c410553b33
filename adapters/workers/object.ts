import { WaybillError } from "../../protocol/errors.ts";
import { readConfig } from "../../src/config/read.ts";
import { problem } from "../../src/doors/respond.ts";
import { type Gateway, startGateway } from "../../src/gateway.ts";
import type { Platform } from "../../src/platform.ts";
import { remoteAgent } from "../remote-agent.ts";
import { SqlStore } from "../sql/store.ts";
import { objectDriver } from "./driver.ts";
import { fetchHttp } from "./http.ts";
import type { Bindings, ObjectState } from "./runtime.ts";

/** The gateway, inside a Durable Object whose SQLite is its store. */
export class WaybillObject {
  readonly #gateway: Gateway | WaybillError;
  #wake: (() => Promise<void>) | undefined;

  constructor({ storage }: ObjectState, env: Bindings) {
    const { WAYBILL_CONFIG, WAYBILL_SIGNING_KEY, WAYBILL_VAULT_KEY } = env;
    try {
      if (!WAYBILL_CONFIG)
        throw new WaybillError("INVALID_CONFIG", "Set the variable WAYBILL_CONFIG to the configuration.");
      if (!WAYBILL_SIGNING_KEY || !WAYBILL_VAULT_KEY) {
        const message = "Set the secrets WAYBILL_SIGNING_KEY and WAYBILL_VAULT_KEY. Make them with: waybill keys new";
        throw new WaybillError("INVALID_CONFIG", message);
      }
      const text = typeof WAYBILL_CONFIG === "string" ? WAYBILL_CONFIG : JSON.stringify(WAYBILL_CONFIG);
      const config = readConfig(text, { source: "WAYBILL_CONFIG", env });
      for (const [name, { command }] of config.agents) {
        if (command)
          throw new WaybillError(
            "INVALID_CONFIG",
            `Workers can't run the command of ${name}. Serve it over HTTP, and use mcp.`,
          );
      }
      const platform: Platform = {
        open: async () => ({
          store: await SqlStore.open(objectDriver(storage)),
          keys: { WAYBILL_SIGNING_KEY, WAYBILL_VAULT_KEY },
        }),
        http: fetchHttp,
        createAgent: remoteAgent,
        createAlarm: (wake) => {
          this.#wake = wake;
          return { wakeAt: (time) => void storage.setAlarm(time), close() {} };
        },
        routesByHost: true,
      };
      this.#gateway = startGateway(config, { platform });
      this.#gateway.ready.catch((error) => console.error(String(error)));
    } catch (error) {
      if (!(error instanceof WaybillError)) throw error;
      this.#gateway = error;
    }
  }

  async fetch(request: Request): Promise<Response> {
    return this.#gateway instanceof WaybillError ? problem(this.#gateway) : this.#gateway.app.fetch(request);
  }

  async alarm(): Promise<void> {
    if (!(this.#gateway instanceof WaybillError)) await this.#gateway.ready;
    await this.#wake?.();
  }
}
