import { action } from "../action.ts";
import { adminKey } from "../api.ts";
import { h } from "../dom.ts";
import { alert, code, field } from "../widgets.ts";

export interface SignInOptions {
  /** Why the last key or link was refused. */
  reason: string | undefined;
  check(): Promise<unknown>;
  enter(): void;
}

export function signInView({ reason, check, enter }: SignInOptions): HTMLElement {
  const input = h("input", { type: "password", required: true, autofocus: true, autocomplete: "off" });
  const notice = reason === undefined ? undefined : alert(reason);
  const run = async () => {
    notice?.remove();
    adminKey.set(input.value.trim());
    await check().catch((error: unknown) => {
      adminKey.forget();
      throw error;
    });
    enter();
  };
  return action(
    { key: "sign-in", class: "sign-in panel fields", run },
    h("h1", {}, "Sign in"),
    notice,
    field("Admin key", input, ["The key of a caller with ", code("admin: true"), "."]),
    h("button", { class: "primary" }, "Sign in"),
    h("small", {}, "On your own machine, ", code("waybill serve"), " prints a link that signs you in."),
  );
}
