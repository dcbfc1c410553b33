/** The fields for a schema, to any depth. Their only state is the value itself, so raw JSON can take their place. */
import { createContext } from "preact";
import { useContext, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { spelledOut } from "../../../../../protocol/invisible.ts";
import { isObject, type JsonObject, valueAt } from "../../../../../protocol/json.ts";
import { toJson } from "../../../../../protocol/json-text/number.ts";
import { Control, type ControlProps } from "./controls.tsx";
import { fitOf, initialOf, itemsOf, propertiesOf, requiredOf, type Shape, shapeOf } from "./shape.ts";
import { hintOf, kindOf, nameOf } from "./wording.ts";

/** The schema against which references are resolved. */
const Root = createContext<JsonObject>({});

export function SchemaFields({ schema, value, set }: { schema: JsonObject } & Pick<ControlProps, "value" | "set">) {
  const shape = shapeOf(schema, schema);
  const props = { shape, value, set, isRequired: true };
  return (
    <Root.Provider value={schema}>
      {shape.kind === "object" && isObject(value) ? <Members {...props} /> : <SchemaField name="Value" {...props} />}
    </Root.Provider>
  );
}

interface FieldProps extends ControlProps {
  name: string;
  /** Takes it out of its list, or out of an object that doesn't declare it. */
  remove?(): void;
}

function SchemaField({ name, remove, ...props }: FieldProps) {
  const { shape, value, isRequired, set } = props;
  const root = useContext(Root);
  const id = useId();
  const isGroup = ["object", "list", "variants"].includes(shape.kind);
  const isForeign = value !== undefined && fitOf(shape, value, root) === 0;
  // A variant such as a number has no value until it is typed.
  const [isOpened, setOpened] = useState(isRequired && shape.kind === "variants");
  const isShut = isGroup && value === undefined && !(isOpened && shape.kind === "variants");
  const open = () => {
    setOpened(true);
    set(initialOf(shape, root));
  };
  const leaveOut = () => {
    setOpened(false);
    set(undefined);
  };
  const tool = (label: string, press: () => void) => (
    <button type="button" class="small" aria-describedby={`${id}-name`} onClick={press}>
      {label}
    </button>
  );
  const hasControl = !isGroup && !isForeign;
  const Name = hasControl ? "label" : "span";
  const hint = hintOf(shape);
  return (
    <div class="field" {...(!hasControl && { role: "group", "aria-labelledby": `${id}-name` })}>
      <div class="summary">
        <Name id={`${id}-name`} for={hasControl ? id : undefined}>
          <span>{spelledOut(name)}</span>{" "}
          <i>
            {kindOf(shape)}
            {isRequired ? "" : ", optional"}
          </i>
        </Name>
        <span class="tools">
          {isShut && tool("Add", open)}
          {isForeign && tool("Edit", open)}
          {shape.kind === "text" && value === undefined && !isRequired && tool("Empty", () => set(""))}
          {shape.isNullable && value !== null && tool("Null", () => set(null))}
          {!isRequired && !isShut && (value !== undefined || isGroup) && tool("Leave out", leaveOut)}
          {remove && tool("Remove", remove)}
        </span>
      </div>
      {isForeign && <code class="given">{toJson(value)}</code>}
      {hasControl && <Control id={id} {...props} />}
      <small id={`${id}-hint`} class="text" hidden={!hint}>
        {hint}
      </small>
      {isGroup && !isForeign && !isShut && (
        <div class="nested fields">
          <Group name={name} {...props} />
        </div>
      )}
    </div>
  );
}

function Group(props: FieldProps) {
  const { shape } = props;
  if (shape.kind === "variants") return <Variants {...props} variants={shape.variants} />;
  return shape.kind === "list" ? <Items {...props} /> : <Members {...props} />;
}

function Members({ shape: { schema }, value, set }: ControlProps) {
  const root = useContext(Root);
  const [newKey, setNewKey] = useState("");
  const members = isObject(value) ? value : {};
  const properties = propertiesOf(schema);
  const others = Object.keys(members).filter((key) => !Object.hasOwn(properties, key));
  const other = shapeOf(schema.additionalProperties, root);
  const takesOthers = Boolean(schema.additionalProperties ?? !schema.properties);
  const field = (key: string) => ({
    name: key,
    value: valueAt(members, [key]),
    set: (member: unknown) => set({ ...members, [key]: member }),
  });
  const without = (key: string) => set(Object.fromEntries(Object.entries(members).filter(([name]) => name !== key)));
  const add = (event: Event) => {
    event.preventDefault();
    if (newKey && !Object.hasOwn(members, newKey)) field(newKey).set(initialOf(other, root));
    setNewKey("");
  };
  const adder = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!adder.current?.contains(document.activeElement)) return;
    adder.current.previousElementSibling?.querySelector<HTMLElement>("input, select, textarea")?.focus();
  }, [others.length]);
  return (
    <>
      {Object.entries(properties).map(([key, given]) => (
        <SchemaField
          key={key}
          {...field(key)}
          shape={shapeOf(given, root)}
          isRequired={requiredOf(schema).includes(key)}
        />
      ))}
      {others.map((key) => (
        <SchemaField key={key} {...field(key)} shape={other} isRequired remove={() => without(key)} />
      ))}
      {takesOthers && (
        <div ref={adder} class="actions">
          <input
            aria-label="Another key"
            placeholder="another key"
            value={newKey}
            onInput={(event) => setNewKey(event.currentTarget.value)}
            onKeyDown={(event) => event.key === "Enter" && !event.ctrlKey && add(event)}
          />
          <button type="button" onClick={add}>
            Add key
          </button>
        </div>
      )}
    </>
  );
}

function Items({ name, shape: { schema }, value, set }: FieldProps) {
  const root = useContext(Root);
  const items = Array.isArray(value) ? value : [];
  const { places, rest } = itemsOf(schema);
  const shapeAt = (at: number) => shapeOf(places[at] ?? rest, root);
  const hasRoom = items.length < places.length || (places.length > 0 ? Boolean(rest) : true);
  return (
    <>
      {items.map((item, at) => (
        <SchemaField
          key={at}
          name={`${name} ${at + 1}`}
          shape={shapeAt(at)}
          value={item}
          isRequired
          set={(changed) => set(items.with(at, changed))}
          remove={at < places.length ? undefined : () => set(items.toSpliced(at, 1))}
        />
      ))}
      {hasRoom && items.length < Number(schema.maxItems ?? Infinity) && (
        <div>
          <button type="button" class="repeats" onClick={() => set([...items, initialOf(shapeAt(items.length), root)])}>
            Add to {name}
          </button>
        </div>
      )}
    </>
  );
}

function Variants({ name, variants, value, set }: FieldProps & { variants: Shape[] }) {
  const root = useContext(Root);
  const id = useId();
  const [picked, pick] = useState<number>();
  const fits = variants.map((variant) => (value === undefined ? 1 : fitOf(variant, value, root)));
  const chosen = picked !== undefined && fits[picked] ? picked : fits.indexOf(Math.max(...fits));
  const shape = variants[chosen];
  const choose = (at: number) => {
    pick(at);
    set(variants[at] && initialOf(variants[at], root));
  };
  if (!shape) return null;
  const props = { shape, value, set, isRequired: true };
  return (
    <>
      <select
        aria-label={`Kind of ${name}`}
        value={chosen}
        onChange={(event) => choose(event.currentTarget.selectedIndex)}
      >
        {variants.map((variant, at) => (
          <option key={at} value={at}>
            {nameOf(variant)}
          </option>
        ))}
      </select>
      {shape.kind === "object" || shape.kind === "list" ? (
        <Group key={chosen} name={name} {...props} />
      ) : (
        <div class="field">
          <label for={id} class="unseen">
            Value of {name}
          </label>
          <Control id={id} {...props} />
          <small id={`${id}-hint`} hidden={!hintOf(shape)}>
            {hintOf(shape)}
          </small>
        </div>
      )}
    </>
  );
}
