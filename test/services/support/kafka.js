// Apache Kafka of the tests' own: one node in KRaft mode, on loopback. They read it with kcat, as any worker might.
import { execFile, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import kafkajs from "kafkajs";
import { vi } from "vitest";
import { later, scratchFolder } from "../../support/cleanup.js";
import { closedPort } from "../../support/http.js";
import { mavenClassPath } from "../../support/on-demand.js";

const run = promisify(execFile);
const KAFKA = "org.apache.kafka:kafka_2.13:4.1.1";
/** A small heap, and a quick start before a fast run. */
const JVM = ["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"];
const SECURITY = "org.apache.kafka.common.security";

/**
 * `url` takes anyone, in plain text. `secured` adds a listener for each of `urls`, where TLS asks for a client
 * certificate and the one `user` may do only what an ACL allows.
 */
export async function startKafka({ secured, settings } = {}) {
  const folder = scratchFolder();
  const [file, data] = [join(folder, "server.properties"), join(folder, "data")];
  const protocols = ["PLAINTEXT", ...(secured ? ["SSL", "SASL_PLAINTEXT", "SASL_SSL"] : [])];
  const addresses = {};
  for (const name of [...protocols, "CONTROLLER"]) addresses[name] = `127.0.0.1:${(await closedPort()).port}`;
  const listeners = (names) => names.map((name) => `${name}://${addresses[name]}`);
  const properties = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "log.dirs": data,
    listeners: listeners(Object.keys(addresses)),
    "advertised.listeners": listeners(protocols),
    "listener.security.protocol.map": ["CONTROLLER:PLAINTEXT", ...protocols.map((name) => `${name}:${name}`)],
    "controller.listener.names": "CONTROLLER",
    "controller.quorum.voters": `1@${addresses.CONTROLLER}`,
    "metric.reporters": "",
    "num.partitions": 3,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "group.initial.rebalance.delay.ms": 0,
    // The cleaner's buffer alone would take half of the heap.
    "log.cleaner.dedupe.buffer.size": 2 ** 21,
    // A node that was killed can't join again until its session has run out.
    "broker.session.timeout.ms": 4000,
    "broker.heartbeat.interval.ms": 250,
    ...(secured && securityOf(secured, folder)),
    ...settings,
  };
  const lines = Object.entries(properties).map(([name, value]) => `${name}=${value}\n`);
  writeFileSync(file, lines.join(""));
  const java = [...JVM, "-cp", await mavenClassPath(KAFKA)];
  const cluster = randomBytes(16).toString("base64url");
  let server;
  let exited;

  async function format() {
    rmSync(data, { recursive: true, force: true });
    const scram = (secured ? [256, 512] : []).map(
      (bits) => `--add-scram=SCRAM-SHA-${bits}=[name=${secured.user.username},password=${secured.user.password}]`,
    );
    await run("java", [...java, "kafka.tools.StorageTool", "format", `--cluster-id=${cluster}`, "-c", file, ...scram]);
  }

  /** Comes back with what it had when it was killed. */
  async function resume() {
    server = spawn("java", [...java, "kafka.Kafka", file], { stdio: ["ignore", "ignore", "pipe"] });
    let log = "";
    server.stderr.on("data", (chunk) => (log += chunk));
    exited = once(server, "exit");
    const answers = () => server.exitCode ?? run("kcat", ["-L", "-b", addresses.PLAINTEXT, "-m", "1"]);
    await vi.waitFor(answers, { timeout: 120_000, interval: 100 });
    if (server.exitCode !== null) throw new Error(`Kafka did not start: ${log}`);
  }

  async function stop() {
    server?.kill("SIGKILL");
    await exited;
  }

  /** Does an operator's work. */
  async function administer(work) {
    const admin = new kafkajs.Kafka({ brokers: [addresses.PLAINTEXT], logLevel: kafkajs.logLevel.NOTHING }).admin();
    await admin.connect();
    return work(admin).finally(() => admin.disconnect());
  }

  const start = () => format().then(resume);
  later(stop);
  await start();
  return {
    url: `kafka://${addresses.PLAINTEXT}`,
    urls: Object.fromEntries(protocols.map((name) => [name, `kafka://${addresses[name]}`])),
    address: addresses.PLAINTEXT,
    start,
    stop,
    resume,
    signal: (name) => server.kill(name),
    administer,
    read: (topic) => read(addresses.PLAINTEXT, topic),
  };
}

function securityOf({ pem, user: { username, password } }, folder) {
  const [keystore, truststore] = [join(folder, "keystore.pem"), join(folder, "truststore.pem")];
  writeFileSync(keystore, pem.key + pem.cert);
  writeFileSync(truststore, pem.ca);
  const modules = {
    plain: `${SECURITY}.plain.PlainLoginModule required user_${username}="${password}";`,
    "scram-sha-256": `${SECURITY}.scram.ScramLoginModule required;`,
    "scram-sha-512": `${SECURITY}.scram.ScramLoginModule required;`,
  };
  const logins = ["sasl_plaintext", "sasl_ssl"].flatMap((listener) =>
    Object.entries(modules).map(([name, module]) => [`listener.name.${listener}.${name}.sasl.jaas.config`, module]),
  );
  return {
    "ssl.keystore.type": "PEM",
    "ssl.keystore.location": keystore,
    "ssl.truststore.type": "PEM",
    "ssl.truststore.location": truststore,
    "ssl.client.auth": "required",
    "listener.name.sasl_ssl.ssl.client.auth": "required",
    "sasl.enabled.mechanisms": Object.keys(modules).join().toUpperCase(),
    ...Object.fromEntries(logins),
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": "User:ANONYMOUS",
  };
}

async function read(address, topic) {
  const quick = ["-X", "fetch.wait.max.ms=10", "-X", "allow.auto.create.topics=false"];
  const args = ["-C", "-b", address, "-t", topic, "-e", "-q", ...quick, "-f", "%k %s %h\\n"];
  const { stdout } = await run("kcat", args, { maxBuffer: 2 ** 26, timeout: 10_000 }).catch((error) => {
    if (/Unknown topic/.test(error.stderr)) return { stdout: "" };
    throw error;
  });
  const lines = stdout.split("\n").filter(Boolean);
  return lines.map((line) => {
    const [jti, handle, headers] = line.split(" ");
    return { jti, handle, ...Object.fromEntries(headers.split(",").map((header) => header.split("="))) };
  });
}
