/** What the worlds hold. Every credential is made at run time. */
import { fakeGitHubToken, randomText } from "../../support/secrets.js";

/** A password with no provider's shape. It always has digits among letters, so that no draw reads as a word. */
export const generated = () => `q7Z${randomText(18)}4xK`;

/** A `.env` with a provider's token, a generated password, and another in a URL. */
export function dotEnv() {
  const [token, password, urlPassword] = [fakeGitHubToken(), generated(), generated()];
  const text = [
    "# Settings of the shop",
    "PORT=3000",
    `GITHUB_TOKEN=${token}`,
    `SMTP_PASSWORD="${password}"`,
    `DATABASE_URL=postgres://shop:${urlPassword}@db.example:5432/shop`,
    "LOG_LEVEL=info",
    "",
  ].join("\n");
  return { text, token, password, secrets: [token, password, urlPassword] };
}

/** The value of a variable in the text of a `.env`, as far as its reader can see it. */
export const valueIn = (text, name) => text.match(new RegExp(`^${name}="?(.*?)"?$`, "m"))[1];

export const newPort = (text) => text.replace("PORT=3000", "PORT=8080");

const lines = (...all) => `${all.join("\n")}\n`;

/** Files that mention credentials and hold none. */
export const WITHOUT_SECRETS = {
  "values.yaml": lines(
    "postgresql:",
    "  auth:",
    "    existingSecret: pg-credentials",
    "    secretKeys:",
    "      adminPasswordKey: postgres-password",
    "ingress:",
    "  tlsSecret: wildcard-tls",
  ),
  "deployment.yaml": lines(
    "imagePullSecrets:",
    "  - name: registry-login",
    "env:",
    "  - name: DB_PASSWORD",
    "    valueFrom:",
    "      secretKeyRef: { name: pg-credentials, key: password }",
    "volumes:",
    "  - secret:",
    "      secretName: shop-tls",
  ),
  "de.json": lines('{ "password": "Passwort", "forgotPassword": "Passwort vergessen?", "apiKey": "API-Schlüssel" }'),
  "fr.yml": lines("fr:", "  password: Mot de passe", "  password_confirmation: Confirmation", "  token: Jeton"),
  "messages.properties": lines("login.password=Password", "login.password.hint=At least 12 characters"),
  "selectors.js": lines('export const login = { user: "#user-input", password: "#password-input" };'),
  "actions.js": lines(
    'export const RESET_PASSWORD = "auth/RESET_PASSWORD";',
    'export const REFRESH_TOKEN = "REFRESH_TOKEN";',
  ),
  "routes.js": lines('export const routes = { resetPassword: "/account/reset-password", token: "/oauth/token" };'),
  ".env.example": lines("NEXTAUTH_SECRET=generate-with-openssl-rand", "API_KEY=your-api-key-here", "SMTP_PASSWORD="),
  "release.yml": lines("steps:", "  - run: npm publish", "    env:", "      NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}"),
  "main.tf": lines(
    'resource "aws_db_instance" "shop" {',
    "  password = var.db_password",
    "}",
    'variable "db_password" { sensitive = true }',
  ),
  "settings.py": lines('SECRET_KEY = os.environ["SECRET_KEY"]', 'PASSWORD_FIELD = "password"'),
  "openapi.yaml": lines(
    "properties:",
    "  password: { type: string, format: password, minLength: 12 }",
    "securitySchemes:",
    "  apiKey: { type: apiKey, in: header, name: X-Api-Key }",
  ),
  "login.html": lines('<input type="password" name="password" autocomplete="current-password">'),
  "README.md": lines("Send `Authorization: Bearer <token>`, or run:", "", "    export API_TOKEN=$(cat token.txt)"),
  "schema.sql": lines("create table users (id serial, password_hash text not null, reset_token text);"),
};

export const TEST_PASSWORD = "changeme1";

/** Files whose only credential is a value for tests. */
export const WITH_TEST_VALUES = {
  "compose.yaml": lines(
    "services:",
    "  db:",
    "    image: postgres:17",
    "    environment:",
    `      POSTGRES_PASSWORD: ${TEST_PASSWORD}`,
  ),
  "test_login.py": lines(
    "def test_login(client):",
    `    password = '${TEST_PASSWORD}'`,
    "    assert client.login('ann', password)",
  ),
  ".env.test": lines(`DATABASE_URL=postgres://shop:${TEST_PASSWORD}@localhost:5432/shop_test`),
};
