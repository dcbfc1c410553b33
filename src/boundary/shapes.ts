/** Layer 4: what credentials look like. Where a pattern has a group, only the group is the secret. */
export const SHAPES: Readonly<Record<string, RegExp>> = {
  jwt: /(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]*/,
  "private-key": /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[\w+/=\s:,\\]|-(?!-)){32,16384}(?:-----END [A-Z ]+-----)?/,
  "url-password": /:\/\/[^\s/:@"']{0,128}:([^\s/@"']{1,256})@/,
  "aws-access-key": /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/,
  "github-token": /\b(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{40,})/,
  "gitlab-token": /\bglpat-[\w-]{20,}/,
  "google-api-key": /\bAIza[\w-]{35}/,
  "anthropic-key": /\bsk-ant-[\w-]{32,}/,
  "openai-key": /\bsk-(?:(?:proj|svcacct|admin)-[\w-]{32,}|[A-Za-z0-9]{32,})/,
  "slack-token": /\bxox[abeprs]-\d[\w-]{20,}/,
  "stripe-key": /\b[sr]k_(?:live|test)_[A-Za-z0-9]{20,}/,
  "npm-token": /\bnpm_[A-Za-z0-9]{36}/,
  bearer: /\bBearer (?=[\w.~+/-]{0,64}\d)([\w.~+/-]{16,}=*)/,
};
