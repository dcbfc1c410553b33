import { generateVaultKey, keyList } from "../../io/vault.ts";
import { generateSigningKey, importSigningKey, type SigningAlgorithm } from "./signing-key.ts";

export interface Rotation {
  /** The key that signs next, then a standby for the rotation after. */
  value: string;
  key: string;
  kid: string;
  /** Whether the key was the standby, which receivers know already. */
  wasPublished: boolean;
}

/** Promotes the standby, or a new key if there is none of that algorithm. The old private key is dropped. */
export async function rotateSigningKey(present: string | undefined, asked?: SigningAlgorithm): Promise<Rotation> {
  const listed = present ? keyList(present) : [];
  const [current, standby] = await Promise.all(listed.map((key) => importSigningKey(key)));
  const alg = asked ?? (current?.alg === "ES256" ? "ES256" : "EdDSA");
  const published = standby?.alg === alg ? listed[1] : undefined;
  const key = published ?? (await generateSigningKey(alg));
  const { kid } = await importSigningKey(key);
  return { value: `${key},${await generateSigningKey(alg)}`, key, kid, wasPublished: published !== undefined };
}

/** Puts a new key first. The old ones stay, to decrypt what they have encrypted. */
export function rotateVaultKey(present: string): string {
  return `${generateVaultKey()},${present}`;
}
