import canonicalize from "canonicalize";

// The package is CommonJS, and its types describe the export one level too deep.
const serialize = canonicalize as unknown as typeof canonicalize.default;

/** RFC 8785 JSON: the canonical form over which signatures and digests are computed. */
export function canonicalJson(value: unknown): string {
  return serialize(value) ?? "null";
}
