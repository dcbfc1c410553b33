/** As much of the Workers runtime as we use. Its own type package can't be loaded beside Node's. */
import type { SqlValue } from "../sql/driver.ts";

export interface ObjectStorage {
  sql: { exec(query: string, ...params: SqlValue[]): { toArray(): unknown[] } };
  transactionSync(work: () => void): void;
  sync(): Promise<void>;
  setAlarm(time: number): Promise<void>;
}

export interface ObjectState {
  storage: ObjectStorage;
}

export interface ObjectNamespace {
  idFromName(name: string): unknown;
  get(id: unknown): { fetch(request: Request): Promise<Response> };
}

export interface Bindings extends Record<string, unknown> {
  WAYBILL: ObjectNamespace;
  WAYBILL_CONFIG?: string | object;
  WAYBILL_SIGNING_KEY?: string;
  WAYBILL_VAULT_KEY?: string;
}
