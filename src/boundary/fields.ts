/** Secrets in JSON that are known by the field that holds them. */
import { isObject, type JsonObject } from "../../protocol/json.ts";
import { type CredentialNames, isPlaceholder, type Name } from "./names.ts";

/** In an object under a credential's name, these hold the credential. The rest describe it, as a schema does. */
const VALUE_FIELDS = /^(values?|text|data|raw|plain(text)?|key|current|old|new|previous|default)$/i;
/** Their keys name properties or packages, and their values are never credentials. */
const NAME_MAPS = /^(dependentRequired|\w*[dD]ependencies)$/;

export interface Field {
  object: JsonObject;
  key: string;
  /** The key or the index under which the object lies. */
  parentKey: string | number | undefined;
  /** The credential's name that the object lies under, if any. */
  within: Name | undefined;
}

/** The credential's name that a field's value stands under, if any. It is asked of every field of every message. */
export function nameOfField({ object, key, parentKey, within }: Field, names: CredentialNames): Name | undefined {
  if (within && VALUE_FIELDS.test(key)) return within;
  const label = key === "value" || key === "Value" ? (object.name ?? object.key ?? object.Name ?? object.Key) : key;
  if (typeof label !== "string" || !names.has(label) || NAME_MAPS.test(String(parentKey))) return undefined;
  return names.inText(label) ?? undefined;
}

/** Whether the text of a field with a credential's name is a secret. */
export function isFieldSecret(value: string, _name: Name): boolean {
  return !isPlaceholder(value);
}

/** Whether the sender has marked a field's whole value as secret, by a key such as `_secretNote`. */
export function isMarkedSecret({ object, key, parentKey }: Field): boolean {
  if (!key.startsWith("_secret")) return false;
  const value = object[key];
  return !(parentKey === "properties" && isObject(value) && (value.type ?? value.$ref ?? value.anyOf) != null);
}
