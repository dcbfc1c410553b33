import { checkMiddleware, type Middleware } from "../../src/dispatch/middleware/middleware.ts";
import { WaybillObject } from "./object.ts";
import type { Bindings, ObjectState } from "./runtime.ts";
import { serve } from "./worker.ts";

export {
  type Handoff,
  type HandoffAnswer,
  type HandoffResult,
  type Middleware,
  type Next,
  Refusal,
} from "../../src/dispatch/middleware/middleware.ts";
export { WaybillObject };

export interface ObjectOptions<Env> {
  /** Functions around every handoff, or a function that makes them from the Worker's bindings. */
  middleware: readonly Middleware[] | ((env: Env) => readonly Middleware[]);
}

/**
 * The Durable Object class with code of your own. Handoffs happen in the objects, so middleware belongs there.
 *
 * @example
 * export const WaybillObject = createWaybillObject({ middleware: [audit] });
 */
export function createWaybillObject<Env>({
  middleware,
}: ObjectOptions<Env>): new (
  state: ObjectState,
  env: Bindings & Env,
) => WaybillObject {
  return class extends WaybillObject {
    constructor(state: ObjectState, env: Bindings & Env) {
      super(state, env, checkMiddleware(typeof middleware === "function" ? middleware(env) : middleware));
    }
  };
}

/** The Worker. It needs `WaybillObject` bound as `WAYBILL`. */
export default { fetch: serve };
