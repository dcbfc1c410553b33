/** The fields that narrow a list. Each is kept in the address, under its `name`. */
import { address, changed, replace } from "../address.ts";
import { Field, type Parent } from "./widgets.tsx";

interface FilterProps {
  name: string;
  label: string;
}

function set(name: string, value: string): void {
  replace(changed({ [name]: value, pageToken: undefined, cursor: undefined }));
}

export function Filters({ children }: Parent) {
  return (
    <search class="filters" aria-label="Filters">
      {children}
    </search>
  );
}

export function TextFilter({ name, label }: FilterProps) {
  const value = address.value.query[name] ?? "";
  return (
    <Field label={label}>
      <input type="search" placeholder="any" value={value} onInput={(event) => set(name, event.currentTarget.value)} />
    </Field>
  );
}

export function ChoiceFilter({ name, label, choices }: FilterProps & { choices: [value: string, text: string][] }) {
  const value = address.value.query[name] ?? "";
  const all = new Map([[value, value], ["", "any"], ...choices]);
  const values = [...new Set(["", ...choices.map(([one]) => one), value])];
  return (
    <Field label={label}>
      <select value={value} onChange={(event) => set(name, event.currentTarget.value)}>
        {values.map((one) => (
          <option key={one} value={one}>
            {all.get(one)}
          </option>
        ))}
      </select>
    </Field>
  );
}

/** The field is in the reader's time zone, and the address in UTC, so that a link means the same to all. */
export function TimeFilter({ name, label }: FilterProps) {
  const time = new Date(address.value.query[name] ?? "");
  const local = new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 16) ?? "";
  return (
    <Field label={label}>
      <input
        type="datetime-local"
        value={local}
        onChange={(event) => set(name, new Date(event.currentTarget.value).toJSON() ?? "")}
      />
    </Field>
  );
}

/** The filters that are set, without the spaces that a paste brings along. */
export function filtersIn(query: Record<string, string>, names: string[]): Record<string, string | undefined> {
  return Object.fromEntries(names.map((name) => [name, query[name]?.trim()]));
}
