/** Layer 4: what credentials look like. */

export interface Shape {
  rule: string;
  /** Literal, and three characters or more. It must begin a word. */
  prefix: string;
  /** What follows the prefix: bounded, and made of `TOKEN_CHARACTER`. */
  body: RegExp;
  /** The prefix only says what follows, and stays. */
  keepsPrefix: boolean;
}

export const TOKEN_CHARACTER = /[\w.+/=:~@-]/;
/** No body reads further. */
export const LONGEST_TOKEN = 32_768;

type Row = [prefixes: string, body: string];

const run =
  (set: string) =>
  (least: number, most = 1024) =>
    `[${set}]{${least},${most}}`;
const alnum = run("A-Za-z0-9");
const urlSafe = run("\\w-");
const base64 = run("A-Za-z0-9+/=");
const hex = run("a-f0-9");
const exactly = (kind: typeof alnum, length: number) => `${kind(length, length)}(?![A-Za-z0-9])`;
/** For prefixes that identifiers have too: words don't have a digit before a capital, nor capitals in a row. */
const random = (body: string) => `(?=[\\w-]{0,40}?(?:\\d[A-Za-z]{1,8}\\d|[a-z\\d][A-Z]{2}|\\d{3}))${body}`;

/** Where prefixes overlap, the first rule that matches names the finding. */
const TOKENS: Record<string, Row> = {
  jwt: ["eyJ", `${urlSafe(8, 8192)}\\.e[wy3]${urlSafe(1, 16_384)}\\.${urlSafe(0, 4096)}`],
  // A PEM file in base64, as a kubeconfig or a Kubernetes secret holds it: PKCS #8, RSA, EC or OpenSSH.
  "private-key": ["LS0tLS1CRUdJTi", `(?:BQUklWQVRF|BSU0EgUFJJ|BFQyBQUklW|BPUEVOU1NI)${base64(64, 16_384)}`],
  "age-key": ["AGE-SECRET-KEY-1", exactly(alnum, 58)],

  // Clouds and infrastructure
  "aws-access-key": ["AKIA ASIA ABIA ACCA", "(?![A-Z0-9]{0,10}AAAAAA)[A-Z0-9]{16}(?![A-Za-z0-9+])"],
  "aws-bedrock-key": ["ABSKQmVkcm9ja0FQSUtleS bedrock-api-key-", base64(40, 8192)],
  "alibaba-access-key": ["LTAI", random(`${alnum(16, 20)}(?![A-Za-z0-9+/])`)],
  "google-api-key": ["AIza", urlSafe(35, 64)],
  "google-access-token": ["ya29.", `(?:[a-z]\\.)?${urlSafe(30, 4096)}`],
  "google-refresh-token": ["1//0", urlSafe(40)],
  "google-client-secret": ["GOCSPX-", urlSafe(28)],
  "digitalocean-token": ["dop_v1_ doo_v1_ dor_v1_", hex(64)],
  "heroku-key": ["HRKU-", urlSafe(36)],
  "fly-token": ["fm1r_ fm1a_ fm2_", base64(100, 8192)],
  "netlify-token": ["nfp_", alnum(36)],
  "vercel-token": ["vcp_ vci_ vca_ vcr_ vck_", alnum(40)],
  "render-key": ["rnd_", random(exactly(alnum, 28))],
  "tailscale-key": ["tskey-", `[a-z]{3,8}-${alnum(8, 24)}-${alnum(20)}`],
  "vault-token": ["hvs. hvb. hvr.", random(urlSafe(24))],
  "pulumi-token": ["pul-", hex(40)],
  "doppler-token": ["dp.pt. dp.st. dp.sa. dp.ct.", `(?:${urlSafe(2, 35)}\\.)?${alnum(40)}`],
  "1password-token": ["ops_eyJ", `${run("\\w+/=-")(100, 8192)}`],
  "grafana-token": ["glsa_", `${alnum(32, 32)}_${hex(8, 8)}`],
  "grafana-cloud-token": ["glc_", base64(32)],
  "sentry-token": ["sntrys_ sntryu_", run("\\w+/=")(60)],
  "new-relic-key": ["NRAK-", alnum(27)],
  "dynatrace-token": ["dt0c01.", `${alnum(24, 24)}\\.${alnum(64)}`],

  // Models
  "anthropic-key": ["sk-ant-", urlSafe(32)],
  "openrouter-key": ["sk-or-v1-", hex(64)],
  "langfuse-key": ["sk-lf-", run("a-f0-9-")(36)],
  "openai-key": ["sk-", `(?:(?:proj|svcacct|admin)-${urlSafe(32)}|${alnum(32)})`],
  "huggingface-token": ["hf_ api_org_", alnum(34)],
  "groq-key": ["gsk_", alnum(48)],
  "xai-key": ["xai-", alnum(60)],
  "perplexity-key": ["pplx-", alnum(40)],
  "replicate-token": ["r8_", alnum(37)],
  "nvidia-key": ["nvapi-", urlSafe(60)],
  "cerebras-key": ["csk-", alnum(40)],
  "langsmith-key": ["lsv2_pt_ lsv2_sk_", `${hex(32, 32)}_${hex(10)}`],
  "pinecone-key": ["pcsk_", `${alnum(5, 8)}_${alnum(50)}`],
  "tavily-key": ["tvly-", `(?:dev-|prod-)?${alnum(32)}`],
  "firecrawl-key": ["fc-", exactly(hex, 32)],

  // Git and builds
  "github-token": ["ghp_ gho_ ghu_ ghs_ ghr_", alnum(36)],
  "github-fine-grained-token": ["github_pat_", run("\\w")(40)],
  "gitlab-token": ["glpat- gldt- glrt- glptt- glcbt- gloas- glagent-", `${urlSafe(20)}(?:\\.\\w{2}\\.\\w{9})?`],
  "bitbucket-password": ["ATBB", exactly(alnum, 32)],
  "atlassian-token": ["ATATT3 ATCTT3", run("\\w=-")(100)],
  "circleci-token": ["CCIPAT_ CCIPRJ_", `${alnum(20, 24)}_${hex(40)}`],
  "buildkite-token": ["bkua_", hex(40)],
  "sonar-token": ["squ_ sqp_ sqa_", hex(40)],
  "sourcegraph-token": ["sgp_", `(?:${hex(16, 16)}_|local_)?${hex(40)}`],
  "postman-key": ["PMAK-", `${hex(24, 24)}-${hex(34)}`],

  // Chat, mail and work
  "slack-token": ["xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp-", `\\d${urlSafe(20)}`],
  "sendgrid-key": ["SG.", `${urlSafe(22, 22)}\\.${urlSafe(43)}`],
  "brevo-key": ["xkeysib- xsmtpsib-", `${hex(64, 64)}-${alnum(16)}`],
  "resend-key": ["re_", `${alnum(8, 8)}_${random(exactly(alnum, 24))}`],
  "notion-token": ["ntn_", alnum(40)],
  "linear-key": ["lin_api_ lin_oauth_", alnum(40)],
  "figma-token": ["figd_", urlSafe(38)],
  "airtable-token": ["pat", `${alnum(14, 14)}\\.${hex(64)}`],
  "hubspot-token": ["pat-na1- pat-na2- pat-eu1-", run("a-f0-9-")(36)],

  // Payments
  "stripe-key": ["sk_live_ sk_test_ rk_live_ rk_test_", alnum(20)],
  "webhook-secret": ["whsec_", base64(32)],
  "square-token": ["sq0atp- sq0csp-", urlSafe(22)],
  "shopify-token": ["shpat_ shpca_ shppa_ shpss_", hex(32)],
  "paddle-key": ["pdl_live_apikey_ pdl_sdbx_apikey_", run("\\w")(50)],
  "plaid-token": ["access-production- access-sandbox-", `${hex(8, 8)}-${run("a-f0-9-")(27)}`],
  "flutterwave-key": ["FLWSECK- FLWSECK_TEST-", `${hex(32, 32)}-X`],

  // Packages
  "npm-token": ["npm_", alnum(36)],
  "pypi-token": ["pypi-AgE", urlSafe(50)],
  "rubygems-key": ["rubygems_", hex(48)],
  "nuget-key": ["oy2", exactly(run("a-z0-9"), 43)],
  "docker-token": ["dckr_pat_ dckr_oat_", urlSafe(27)],
  "artifactory-key": ["AKCp", exactly(alnum, 69)],
  "clojars-token": ["CLOJARS_", hex(60)],

  // Databases
  "planetscale-token": ["pscale_tkn_ pscale_pw_ pscale_oauth_", urlSafe(32)],
  "supabase-token": ["sbp_", `(?:oauth_)?${hex(40)}`],
  "supabase-key": ["sb_secret_", random(urlSafe(30))],
  "neon-key": ["napi_", exactly(run("a-z0-9"), 64)],
  "databricks-token": ["dapi", `${hex(32, 32)}(?:-\\d)?(?![A-Za-z0-9])`],
  "aiven-password": ["AVNS_", random(urlSafe(19))],
  "mongodb-atlas-secret": ["mdb_sa_sk_", urlSafe(32)],
};

/** Secrets that are known by what stands before them. A webhook's path is all that it takes to post to it. */
const AFTER_A_LABEL: Record<string, Row> = {
  "slack-webhook": [
    "hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/",
    `(?:[A-Z0-9]{8,20}/){2,3}${alnum(20)}`,
  ],
  "discord-webhook": ["discord.com/api/webhooks/ discordapp.com/api/webhooks/", `\\d{17,20}/${urlSafe(60)}`],
  "teams-webhook": ["webhook.office.com/webhookb2/", `[a-f0-9@-]{73}/IncomingWebhook/${run("\\w/-")(60)}`],
  "zapier-webhook": ["hooks.zapier.com/hooks/catch/", `\\d{4,12}/${alnum(6)}`],
  "telegram-token": ["api.telegram.org/bot", `\\d{6,12}:${urlSafe(35)}`],
};

const BEARER = `(?=[A-Za-z_.~+/-]{0,64}\\d)${run("\\w.~+/-")(15, 16_384)}[\\w~+/-]={0,2}`;

export const SHAPES: readonly Shape[] = [
  ...shapesOf(TOKENS, { keepsPrefix: false }),
  ...shapesOf(AFTER_A_LABEL, { keepsPrefix: true }),
  { rule: "bearer", prefix: "Bearer ", body: new RegExp(BEARER, "y"), keepsPrefix: true },
];

function shapesOf(rows: Record<string, Row>, kind: Pick<Shape, "keepsPrefix">): Shape[] {
  return Object.entries(rows).flatMap(([rule, [prefixes, source]]) => {
    const body = new RegExp(source, "y");
    return prefixes.split(" ").map((prefix) => ({ rule, prefix, body, ...kind }));
  });
}
