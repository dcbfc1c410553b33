/** The controls for single values. Each shows the value as it will be sent, and undefined is one that is left out. */
import { numberFrom, toJson } from "../../../../../protocol/json-text/number.ts";
import { size } from "../ui/format.ts";
import type { Shape } from "./shape.ts";
import { placeholderOf } from "./wording.ts";

const NUMBERS = {
  integer: { pattern: "-?(0|[1-9]\\d*)", title: "A whole number, such as 12." },
  number: { pattern: "-?(0|[1-9]\\d*)(\\.\\d+)?([eE][+\\-]?\\d+)?", title: "A number, such as 0.5." },
};

export interface ControlProps {
  shape: Shape;
  value: unknown;
  isRequired: boolean;
  set(value: unknown): void;
}

export function Control({ id, shape, value, isRequired, set }: ControlProps & { id: string }) {
  const common = { id, "aria-describedby": `${id}-hint`, required: isRequired };
  const placeholder = placeholderOf(shape);
  if (shape.kind === "choice") {
    const { choices } = shape;
    const chosen = choices.find((choice) => toJson(choice.value) === toJson(value));
    return (
      <select
        {...common}
        value={chosen ? toJson(chosen.value) : ""}
        onChange={(event) => set(choices[event.currentTarget.selectedIndex - 1]?.value)}
      >
        <option value="">{isRequired ? "" : placeholder && `default: ${placeholder}`}</option>
        {choices.map((choice) => (
          <option key={choice.label} value={toJson(choice.value)}>
            {choice.label}
          </option>
        ))}
      </select>
    );
  }
  if (shape.kind === "number" || shape.kind === "integer") {
    // A field of the type number would round what a double can't hold.
    const read = (text: string) => set(text === "" ? undefined : (numberFrom(text) ?? text));
    return (
      <input
        {...common}
        {...NUMBERS[shape.kind]}
        placeholder={placeholder}
        value={String(value ?? "")}
        onInput={(event) => read(event.currentTarget.value.trim())}
      />
    );
  }
  if (shape.kind === "file") {
    const read = async (file: File | undefined) => set(file && (await contentOf(file, shape)));
    return (
      <div class="summary">
        <input
          {...common}
          required={isRequired && !value}
          type="file"
          onChange={(event) => read(event.currentTarget.files?.[0])}
        />
        {typeof value === "string" && <small>{size(Math.floor(value.replace(/^.*,|=+$/g, "").length * 0.75))}</small>}
      </div>
    );
  }
  return (
    <textarea
      {...common}
      required={isRequired && Number(shape.schema.minLength) > 0}
      rows={1}
      placeholder={value === "" && !isRequired ? "empty text" : placeholder}
      value={String(value ?? "")}
      onInput={({ currentTarget: { value: text } }) => set(text === "" && !isRequired ? undefined : text)}
    />
  );
}

/** Base64, or for an HTTP API a data URL, which keeps the file's name and type. */
async function contentOf(file: File, { schema }: Shape): Promise<string> {
  const reader = new FileReader();
  await new Promise((resolve, reject) =>
    Object.assign(reader, { onload: resolve, onerror: reject }).readAsDataURL(file),
  );
  const [head = "", data = ""] = String(reader.result).split(";base64,");
  return String(schema.description).includes("data URL")
    ? `${head};name=${encodeURIComponent(file.name)};base64,${data}`
    : data;
}
