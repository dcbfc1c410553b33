import { useState } from "preact/hooks";
import { post } from "../gateway/api.ts";
import type { NewKey, Roles } from "../gateway/replies.ts";
import { Button, Confirmed, Dialog, Form } from "../ui/action.tsx";
import { copy } from "../ui/files.ts";
import { Field } from "../ui/widgets.tsx";

const LIFETIMES = { "1d": "in a day", "30d": "in 30 days", "90d": "in 90 days", "365d": "in a year", "": "never" };
const BLANK = { name: "", allow: "", roles: [] as string[], expiresIn: "90d" };

export function IssueKey({ roles: known }: { roles: Roles["roles"] }) {
  const [order, setOrder] = useState(BLANK);
  const [issued, setIssued] = useState<NewKey>();
  const [isCopied, setCopied] = useState(false);
  const { name, allow, roles, expiresIn } = order;
  const bound = (field: "name" | "allow" | "expiresIn") => ({
    value: order[field],
    onInput: (event: { currentTarget: { value: string } }) =>
      setOrder({ ...order, [field]: event.currentTarget.value }),
  });
  const toggle = (role: string) =>
    setOrder({ ...order, roles: roles.includes(role) ? roles.filter((one) => one !== role) : [...roles, role] });
  const issue = async () => {
    const grants = allow.split(/[\s,]+/).filter(Boolean);
    if (grants.length + roles.length === 0) throw new Error("The key could use nothing. Give it a role or a grant.");
    setIssued(
      await post<NewKey>("admin/api-keys", {
        name: name.trim(),
        roles,
        allow: grants,
        expiresIn: expiresIn || undefined,
      }),
    );
    setOrder(BLANK);
    setCopied(false);
    return undefined;
  };
  const close = () => setIssued(undefined);
  return (
    <>
      <Confirmed label="Issue a key" look="primary" title="Issue a key" verb="Issue the key" run={issue}>
        <Field label="Name" hint="The caller that the key logs in as.">
          <input required maxLength={64} autocomplete="off" {...bound("name")} />
        </Field>
        {known.length > 0 && (
          <fieldset class="actions">
            <legend>Roles</legend>
            {known.map((role) => (
              <label key={role.name} class="check">
                <input type="checkbox" checked={roles.includes(role.name)} onChange={() => toggle(role.name)} />{" "}
                {role.name} {role.admin && <span class="tag">admin</span>}
              </label>
            ))}
          </fieldset>
        )}
        <Field
          label="Grants"
          hint={
            <>
              Such as <code>search, crm/read_*</code>, or <code>*</code> for everything.
            </>
          }
        >
          <input {...bound("allow")} />
        </Field>
        <Field label="Expires">
          <select {...bound("expiresIn")}>
            {Object.entries(LIFETIMES).map(([value, words]) => (
              <option key={value} value={value}>
                {words}
              </option>
            ))}
          </select>
        </Field>
      </Confirmed>
      {issued && (
        <Dialog title={`The key of ${issued.name} is issued`} close={close}>
          <Form
            verb={isCopied ? "Copied" : "Copy"}
            run={() => copy(issued.key).then(() => void setCopied(true))}
            beside={<Button label="Done" press={close} />}
          >
            <p>
              It is shown only now. Send it as <code>Authorization: Bearer KEY</code>.
            </p>
            <pre class="address">{issued.key}</pre>
          </Form>
        </Dialog>
      )}
    </>
  );
}
