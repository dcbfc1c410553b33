import { useEffect, useRef } from "preact/hooks";
import { BASE, beginSignIn } from "../gateway/oauth.ts";
import { type SignedOut, session, signInWithKey } from "../gateway/session.ts";
import { Form } from "../ui/action.tsx";
import { Alert, Field } from "../ui/widgets.tsx";

export function SignIn(out: SignedOut) {
  const { reason, hasAccount, issuer } = out;
  const panel = useRef<HTMLDivElement>(null);
  const key = useRef<HTMLInputElement>(null);
  useEffect(() => {
    document.title = "Sign in · Waybill";
    panel.current?.querySelector<HTMLElement>("input, button")?.focus();
  }, []);
  const withKey = async () => {
    session.value = { ...out, reason: undefined };
    await signInWithKey(key.current?.value.trim() ?? "");
    return undefined;
  };
  return (
    <div ref={panel} class="dialog panel fields">
      <span class="brand">
        <img src={`${BASE}console/icon.svg`} alt="" width="20" height="20" />
        Waybill
      </span>
      <h1>Sign in</h1>
      {reason && (
        <Alert>
          {reason}
          {hasAccount && (
            <>
              {" "}
              See what you may use in <a href={`${BASE}account`}>your account</a>.
            </>
          )}
        </Alert>
      )}
      {issuer && <Form verb="Sign in with your account" run={() => beginSignIn(issuer).then(() => undefined)} />}
      <Form verb={issuer ? "Sign in with the key" : "Sign in"} look={issuer ? "plain" : "primary"} run={withKey}>
        <Field label="Admin key" hint="Or the key of a caller who approves calls.">
          <input ref={key} type="password" required autocomplete="off" />
        </Field>
      </Form>
      <small>
        On your own machine, <code>waybill serve</code> prints a link that signs you in.
      </small>
    </div>
  );
}
