/** Fake secrets, put together at run time so that no file holds one. */
import { randomInt } from "node:crypto";

const DIGITS = "0123456789";
const CAPITALS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const LETTERS = CAPITALS.toLowerCase();
const draw = (alphabet, length) => Array.from({ length }, () => alphabet[randomInt(alphabet.length)]).join("");
const digits = (length) => draw(DIGITS, length);
const hex = (length) => draw("0123456789abcdef", length);
const upper = (length) => draw(CAPITALS + DIGITS, length);
const lower = (length) => draw(LETTERS + DIGITS, length);
/** Always has digits among letters, so that no draw reads as a word. */
const alnum = (length) => `Q${digits(2)}z${digits(2)}${draw(CAPITALS + LETTERS + DIGITS, length - 6)}`;
const uuid = () => [8, 4, 4, 4, 12].map(hex).join("-");
const encoded = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
const armor = (edge) => `-----${edge} ${["RSA", "PRIVATE", "KEY"].join(" ")}-----`;

const TOKENS = {
  jwt: () => `${encoded({ alg: "HS256" })}.${encoded({ sub: alnum(12) })}.${alnum(43)}`,
  "age-key": () => `AGE-SECRET-KEY-1${upper(58)}`,
  "aws-access-key": () => `AKIA${upper(16)}`,
  "aws-bedrock-key": () => `bedrock-api-key-${alnum(120)}`,
  "alibaba-access-key": () => `LTAI${alnum(20)}`,
  "google-api-key": () => `AIza${alnum(35)}`,
  "google-access-token": () => `ya29.${alnum(120)}`,
  "google-refresh-token": () => `1//0${alnum(90)}`,
  "google-client-secret": () => `GOCSPX-${alnum(28)}`,
  "digitalocean-token": () => `dop_v1_${hex(64)}`,
  "heroku-key": () => `HRKU-${alnum(60)}`,
  "fly-token": () => `fm2_${alnum(200)}`,
  "netlify-token": () => `nfp_${alnum(36)}`,
  "vercel-token": () => `vcp_${alnum(56)}`,
  "render-key": () => `rnd_${alnum(28)}`,
  "tailscale-key": () => `tskey-auth-${alnum(12)}-${alnum(32)}`,
  "vault-token": () => `hvs.${alnum(90)}`,
  "pulumi-token": () => `pul-${hex(40)}`,
  "doppler-token": () => `dp.st.dev.${alnum(43)}`,
  "1password-token": () => `ops_${encoded({ key: alnum(200) })}`,
  "grafana-token": () => `glsa_${alnum(32)}_${hex(8)}`,
  "grafana-cloud-token": () => `glc_${alnum(80)}`,
  "sentry-token": () => `sntryu_${hex(64)}`,
  "new-relic-key": () => `NRAK-${upper(27)}`,
  "dynatrace-token": () => `dt0c01.${upper(24)}.${upper(64)}`,
  "anthropic-key": () => `sk-ant-api03-${alnum(95)}`,
  "openrouter-key": () => `sk-or-v1-${hex(64)}`,
  "langfuse-key": () => `sk-lf-${uuid()}`,
  "openai-key": () => `sk-proj-${alnum(156)}`,
  "huggingface-token": () => `hf_${alnum(34)}`,
  "groq-key": () => `gsk_${alnum(52)}`,
  "xai-key": () => `xai-${alnum(80)}`,
  "perplexity-key": () => `pplx-${alnum(48)}`,
  "replicate-token": () => `r8_${alnum(37)}`,
  "nvidia-key": () => `nvapi-${alnum(64)}`,
  "cerebras-key": () => `csk-${lower(48)}`,
  "langsmith-key": () => `lsv2_pt_${hex(32)}_${hex(10)}`,
  "pinecone-key": () => `pcsk_${alnum(6)}_${alnum(63)}`,
  "tavily-key": () => `tvly-dev-${alnum(32)}`,
  "firecrawl-key": () => `fc-${hex(32)}`,
  "github-token": () => `ghp_${alnum(36)}`,
  "github-fine-grained-token": () => `github_pat_${alnum(22)}_${alnum(59)}`,
  "gitlab-token": () => `glpat-${alnum(20)}`,
  "bitbucket-password": () => `ATBB${alnum(32)}`,
  "atlassian-token": () => `ATATT3${alnum(177)}=${upper(8)}`,
  "circleci-token": () => `CCIPAT_${alnum(22)}_${hex(40)}`,
  "buildkite-token": () => `bkua_${hex(40)}`,
  "sonar-token": () => `squ_${hex(40)}`,
  "sourcegraph-token": () => `sgp_${hex(16)}_${hex(40)}`,
  "postman-key": () => `PMAK-${hex(24)}-${hex(34)}`,
  "slack-token": () => `xoxb-${digits(12)}-${digits(13)}-${alnum(24)}`,
  "sendgrid-key": () => `SG.${alnum(22)}.${alnum(43)}`,
  "brevo-key": () => `xkeysib-${hex(64)}-${alnum(16)}`,
  "resend-key": () => `re_${alnum(8)}_${alnum(24)}`,
  "notion-token": () => `ntn_${digits(11)}${alnum(35)}`,
  "linear-key": () => `lin_api_${alnum(40)}`,
  "figma-token": () => `figd_${alnum(40)}`,
  "airtable-token": () => `pat${alnum(14)}.${hex(64)}`,
  "hubspot-token": () => `pat-na1-${uuid()}`,
  "stripe-key": () => `sk_live_${alnum(99)}`,
  "webhook-secret": () => `whsec_${alnum(32)}`,
  "square-token": () => `sq0csp-${alnum(43)}`,
  "shopify-token": () => `shpat_${hex(32)}`,
  "paddle-key": () => `pdl_live_apikey_${lower(26)}_${alnum(22)}_${upper(3)}`,
  "plaid-token": () => `access-production-${uuid()}`,
  "flutterwave-key": () => `FLWSECK-${hex(32)}-X`,
  "npm-token": () => `npm_${alnum(36)}`,
  "pypi-token": () => `pypi-AgE${alnum(150)}`,
  "rubygems-key": () => `rubygems_${hex(48)}`,
  "nuget-key": () => `oy2${lower(43)}`,
  "docker-token": () => `dckr_pat_${alnum(27)}`,
  "artifactory-key": () => `AKCp${alnum(69)}`,
  "clojars-token": () => `CLOJARS_${hex(60)}`,
  "planetscale-token": () => `pscale_pw_${alnum(43)}`,
  "supabase-token": () => `sbp_${hex(40)}`,
  "supabase-key": () => `sb_secret_${alnum(22)}_${alnum(8)}`,
  "neon-key": () => `napi_${lower(64)}`,
  "databricks-token": () => `dapi${hex(32)}`,
  "aiven-password": () => `AVNS_${alnum(19)}`,
  "mongodb-atlas-secret": () => `mdb_sa_sk_${alnum(40)}`,
};

const plant = (make, place) => () => {
  const secret = make();
  return { text: place(secret), secret };
};
const within = (length, place) => plant(() => alnum(length), place);

/** For each rule, makes a fresh `secret` and a `text` that holds it. The text needs a line to itself. */
export const PLANTED = {
  ...Object.fromEntries(Object.entries(TOKENS).map(([rule, make]) => [rule, plant(make, (secret) => secret)])),
  "slack-webhook": within(24, (secret) => `https://hooks.slack.com/services/T${upper(10)}/B${upper(10)}/${secret}`),
  "discord-webhook": within(68, (secret) => `https://discord.com/api/webhooks/${digits(19)}/${secret}`),
  "teams-webhook": plant(
    () => hex(32),
    (secret) => `https://a.webhook.office.com/webhookb2/${uuid()}@${uuid()}/IncomingWebhook/${secret}/${uuid()}`,
  ),
  "zapier-webhook": within(12, (secret) => `https://hooks.zapier.com/hooks/catch/${digits(7)}/${secret}/`),
  "telegram-token": within(35, (secret) => `https://api.telegram.org/bot${digits(10)}:${secret}/getMe`),
  bearer: within(32, (secret) => `Bearer ${secret}`),
  "private-key": within(64, (secret) => [armor("BEGIN"), alnum(64), secret, `${alnum(22)}==`, armor("END")].join("\n")),
  "url-password": within(16, (secret) => `postgres://app:${secret}@db.example:5432/app`),
  "authorization-header": within(28, (secret) => `Authorization: Basic ${secret}`),
  "cookie-header": within(26, (secret) => `Cookie: theme=dark; sid=${secret}`),
  "credential-name": within(16, (secret) => `DB_PASSWORD=${secret}`),
  "secret-key": within(16, (secret) => JSON.stringify({ _secretNote: secret })),
};
