/** An operation's parameters as a tool's arguments. */
import type { JsonObject } from "../../../protocol/json.ts";
import type { Inputs } from "../document/document.ts";
import type { Schemas } from "../document/schemas.ts";
import { PATH_VARIABLE, type Parameter, STYLES, type Style, TOKEN } from "../operation.ts";

type Documented = Inputs["parameters"][number];

export interface Argument {
  name: string;
  schema: JsonObject;
  isRequired: boolean;
}

export interface ParameterOptions {
  path: string;
  schemas: Schemas;
  hides(parameter: Pick<Parameter, "in" | "name">): boolean;
  /** The names that other arguments have. */
  taken: string[];
}

/** Where two have one name, the first of path, query, header and cookie keeps it, and the other is `NAME_query` or so. */
export async function parametersOf(documented: Documented[], { path, schemas, hides, taken }: ParameterOptions) {
  // The path itself says which parameters it has. Documents forget some, and keep others that are gone.
  const inPath = [...new Set([...path.matchAll(PATH_VARIABLE)].map(([, name]) => name))].map((name) => ({
    schema: { type: "string" },
    ...documented.find((one) => one.in === "path" && one.name === name),
    name,
    in: "path",
    required: true,
  }));
  const locations = Object.keys(STYLES);
  const all: Documented[] = [...inPath, ...documented.filter((one) => one.in !== "path" && (one.name || one.required))];
  all.sort((a, b) => locations.indexOf(a.in ?? "") - locations.indexOf(b.in ?? ""));

  const names = new Set(taken);
  const parameters: Parameter[] = [];
  const args: Argument[] = [];
  for (const one of all) {
    const parameter = parameterOf(one);
    if (hides(parameter)) continue;
    let argument = parameter.name;
    while (names.has(argument) || (argument !== parameter.name && all.some(({ name }) => name === argument))) {
      argument += `_${parameter.in}`;
    }
    names.add(argument);
    const schema = await schemas.opened(Object.values(one.content ?? {})[0]?.schema ?? one.schema);
    parameters.push({ ...parameter, argument });
    args.push({ name: argument, schema: described(schema, one.description), isRequired: one.required === true });
  }
  return { parameters, args };
}

export function described(schema: JsonObject, description: string | undefined): JsonObject {
  const texts = [...new Set([description, schema.description])].filter((text) => typeof text === "string" && text);
  return texts.length > 0 ? { ...schema, description: texts.join("\n") } : schema;
}

export function styleAt(location: Parameter["in"], { name, style }: { name: string; style?: string }): Style {
  const styles: readonly Style[] = STYLES[location];
  const known = styles.find((one, index) => (style === undefined ? index === 0 : one === style));
  if (known) return known;
  throw new Error(`${name} has the style ${style}, which the ${location} doesn't take`);
}

function parameterOf({
  name,
  in: place,
  style,
  explode,
  allowReserved,
  content,
}: Documented): Omit<Parameter, "argument"> {
  if (!name) throw new Error("a parameter has no name");
  if (!place || !Object.hasOwn(STYLES, place)) throw new Error(`its parameter ${name} is in ${place ?? "no location"}`);
  const location = place as Parameter["in"];
  if ((location === "header" || location === "cookie") && !TOKEN.test(name)) {
    throw new Error(`${JSON.stringify(name)} can't be the name of a ${location}`);
  }
  const [mediaType] = Object.keys(content ?? {});
  if (mediaType) return { name, in: location, mediaType };
  return { name, in: location, style: styleAt(location, { name, style }), explode, allowReserved };
}
