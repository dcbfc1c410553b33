import canonicalize from "canonicalize";

// The package is CommonJS, and its types describe the export one level too deep.
const serialize = canonicalize as unknown as typeof canonicalize.default;

/** RFC 8785 JSON: the one spelling of a value that signatures and digests are taken over. */
export function canonicalJson(value: unknown): string {
  return serialize(value) ?? "null";
}
