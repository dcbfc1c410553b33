/** How each snippet that is code gets tried. A snippet is named by its page and a phrase that it holds. */

/** Run by test/services/snippets.test.js. */
export const RUN = {
  library: ["README.md", "createGateway("],
  board: ["docs/board.md", "curl -X PUT"],
  verifying: ["docs/handoffs.md", "verifyHandle("],
  audit: ["docs/handoffs.md", "waybill verify"],
  delegation: ["docs/handover.md", "client.callTool("],
  worker: ["docs/inbox.md", "await work("],
  registration: ["docs/membership.md", "curl -X PUT"],
  middleware: ["docs/middleware.md", "new Refusal("],
  workersMiddleware: ["docs/middleware.md", "createWaybillObject("],
  rolloutSettings: ["docs/rollout.md", "publicUrl:"],
  rolloutStart: ["docs/rollout.md", "waybill serve"],
  rolloutKey: ["docs/rollout.md", '"expiresIn"'],
  rolloutOwnKey: ["docs/rollout.md", "curl -X PUT"],
  rolloutRevoke: ["docs/rollout.md", "api-keys/$ID"],
  rolloutLeaver: ["docs/rollout.md", "$PERSON"],
  route: ["docs/routing.md", "waybill route"],
  firstCall: ["docs/workers.md", 'curl "$URL/a2a"'],
  ownWorker: ["docs/workers.md", "waybill.fetch("],
};

/** The others, each with the test that runs it, or with why none can. YAML that is no configuration of ours goes here too. */
export const NOT_RUN_HERE = [
  ["README.md", "log in →", "A diagram."],
  ["README.md", "npm ci && npm test", "It is how this suite is run."],
  ["README.md", "curl localhost:8787/", "test/node/command.test.js sends these requests."],
  ["README.md", "waybill serve --a2a", "test/node/command.test.js starts it with these flags, and agents that exist."],
  ["README.md", "examples/edit-env/run.js", "test/node/examples.test.js runs it."],
  ["docs/architecture.md", "door →", "A diagram."],
  [
    "docs/commands.md",
    "$ npx waybill agents",
    "It shows output. test/node/client-commands.test.js runs these commands.",
  ],
  ["docs/compatibility.md", "npx vitest run", "It is how that suite is run."],
  ["docs/frameworks.md", "process.env.", "test/services/frameworks.test.js runs these from the page."],
  ["docs/inbox.md", "redis-cli XGROUP", "It needs both brokers. test/services/brokers.test.js takes these steps."],
  ["docs/middleware.md", "strip →", "A diagram."],
  ["docs/network.md", "HTTPS_PROXY=", "It needs a proxy. test/services/outbound-proxy.test.js sets these."],
  ["docs/python-frameworks.md", "# client.py", "test/services/frameworks.test.js runs it from the page."],
  ["docs/python-frameworks.md", "langchain_serves", "test/ecosystem/frameworks runs these from the page."],
  ["docs/python-frameworks.md", "os.environ[", "test/ecosystem/frameworks runs these from the page."],
  [
    "docs/scaling.md",
    "waybill store copy",
    "It needs PostgreSQL. test/services/postgres-commands.test.js copies a store.",
  ],
  ["docs/receipts.md", "link 2:", "It shows output. test/node/examples.test.js runs the example."],
  ["docs/receipts.md", "signReceipt(", "It is part of an agent. test/e2e/long/receipts.test.js runs such agents."],
  ["docs/workers.md", "wrangler login", "It needs a Cloudflare account."],
  ["docs/workers.md", "[[services]]", "It is Wrangler's. test/workers/deployment.test.js calls such a binding."],
];
