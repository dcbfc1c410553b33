/** Layer 2: the names under which text is a credential. */

const CREDENTIAL_ENDINGS = [
  ...["password", "passwd", "passphrase", "secret", "authorization", "cookie", "credential", "credentials"],
  ...["apikey", "accesskey", "secretkey", "privatekey", "signingkey", "encryptionkey", "vaultkey", "token"],
];
/** Tokens that mark a place or count text, and open nothing. */
const HARMLESS_TOKEN = /(page|next|prev|continuation|pagination|cursor|sync|progress|resume|max|eos|bos|stop)token$/;
/** Stands in for a secret, so there is nothing to hide: `${API_KEY}`, `<token>`, `****`, or a marker of ours. */
const PLACEHOLDER = /^(\w+ )?(\$\{[^}]*\}|\$[A-Z_]+|\{\{[^}]*\}\}|<[^>]*>|\[(stripped|held):[\w-]+\]|[*x.…]*)$/;

export function isCredentialName(name: string): boolean {
  const word = name.toLowerCase().replace(/[-_. ]/g, "");
  return CREDENTIAL_ENDINGS.some((ending) => word.endsWith(ending)) && !HARMLESS_TOKEN.test(word);
}

export function isPlaceholder(value: string): boolean {
  return PLACEHOLDER.test(value);
}
