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

export interface WorkerOptions<Env> extends Partial<ObjectOptions<Env>> {
  /** The text of a `waybill.yaml`, in place of the variable `WAYBILL_CONFIG`. Its `${NAME}` are the Worker's secrets. */
  config: string;
}

/**
 * A Worker and its Durable Object class, with a configuration that is deployed with the code.
 *
 * @example
 * const { fetch, WaybillObject } = createWorker({ config });
 */
export function createWorker<Env>({ config, middleware = [] }: WorkerOptions<Env>) {
  // The settings are read once for each object of bindings.
  const configured = new WeakMap<Bindings, Bindings & Env>();
  const withConfig = (env: Bindings & Env) => {
    const whole = configured.get(env) ?? { ...env, WAYBILL_CONFIG: config };
    configured.set(env, whole);
    return whole;
  };
  const Plain = createWaybillObject({ middleware });
  const Configured: typeof Plain = class extends Plain {
    constructor(state: ObjectState, env: Bindings & Env) {
      super(state, withConfig(env));
    }
  };
  return {
    fetch: (request: Request, env: Bindings & Env) => serve(request, withConfig(env)),
    WaybillObject: Configured,
  };
}

/** The Worker. It needs `WaybillObject` bound as `WAYBILL`. */
export default { fetch: serve };
