// Kafka as the tests reach it, with kcat: the cluster in KAFKA_BROKERS, or else librdkafka's mock as a stand-in.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { createServer as createTlsServer } from "node:tls";
import { promisify } from "node:util";
import { later } from "../../support/cleanup.js";
import { closedPort } from "../../support/http.js";

const run = promisify(execFile);

export async function startKafka() {
  const brokers = process.env.KAFKA_BROKERS || (await startMock()).address;
  return { url: `kafka://${brokers}`, read: (topic) => read(brokers, topic) };
}

/** A mock chooses its own port, so this one is reached through a port that stays. Each `start` gives an empty cluster. */
export async function restartableKafka() {
  let mock = await startMock();
  const door = createServer((socket) => {
    const onward = connect(new URL(`kafka://${mock.address}`).port, "127.0.0.1");
    for (const end of [socket, onward]) end.on("error", () => [socket, onward].map((each) => each.destroy()));
    socket.pipe(onward).pipe(socket);
  });
  await once(door.listen(new URL((await closedPort()).url).port, "127.0.0.1"), "listening");
  later(() => door.close());
  return {
    url: `kafka://127.0.0.1:${door.address().port}`,
    read: (topic) => read(mock.address, topic),
    stop: () => mock.stop(),
    async start() {
      mock = await startMock();
    },
  };
}

const API = { saslHandshake: 17, versions: 18, saslAuthenticate: 36 };

/** A stand-in for a broker that asks for a client certificate, hears how a SASL login begins, and refuses it. */
export async function loginStandIn(pem) {
  const logins = [];
  const shorts = (...values) => Buffer.from(values.flatMap((value) => [value >> 8, value]));
  const server = createTlsServer({ ...pem, requestCert: true }, (socket) => {
    let mechanism;
    const answer = (api, body) => {
      if (api === API.versions) return shorts(0, 0, 2, API.saslHandshake, 1, 1, API.saslAuthenticate, 0, 0, 0, 0);
      if (api === API.saslHandshake) {
        mechanism = body.toString("utf8", 2);
        return Buffer.concat([shorts(0, 0, 1), body]);
      }
      const said = body.subarray(4);
      logins.push({ mechanism, said: said.toString() });
      // SASL_AUTHENTICATION_FAILED, with a message that quotes the login.
      return Buffer.concat([shorts(58, said.length), said, shorts(0, 0)]);
    };
    // A login's requests are small and go one at a time, so each is one TLS record.
    socket.on("error", () => {});
    socket.on("data", (request) => {
      const reply = answer(request.readInt16BE(4), request.subarray(14 + request.readInt16BE(12)));
      socket.write(Buffer.concat([shorts(0, reply.length + 4), request.subarray(8, 12), reply]));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  later(() => server.close());
  return { url: `kafka://127.0.0.1:${server.address().port}`, logins };
}

/** The mock lives in a producer that waits for input, and takes the place of the broker that is named. */
async function startMock() {
  const kcat = spawn("kcat", ["-P", "-b", "127.0.0.1:1", "-t", "idle", "-X", "test.mock.num.brokers=1", "-d", "mock"]);
  const exited = once(kcat, "exit");
  const stop = async () => {
    kcat.kill("SIGKILL");
    await exited;
  };
  later(stop);
  let log = "";
  const listening = new Promise((resolve) => {
    kcat.stderr.on("data", (chunk) => {
      log = log.slice(-4096) + chunk;
      const [, address] = /bootstrap\.servers=(\S+)\s/.exec(log) ?? [];
      if (address) resolve({ address, stop });
    });
  });
  const mock = await Promise.race([listening, exited]);
  if (!mock.address) throw new Error(`The mock cluster did not start: ${log}`);
  return mock;
}

async function read(brokers, topic) {
  const args = ["-C", "-b", brokers, "-t", topic, "-e", "-q", "-X", "fetch.wait.max.ms=10", "-f", "%k %s %h\\n"];
  const { stdout } = await run("kcat", args, { maxBuffer: 2 ** 26, timeout: 10_000 });
  const lines = stdout.split("\n").filter(Boolean);
  return lines.map((line) => {
    const [jti, handle, headers] = line.split(" ");
    return { jti, handle, ...Object.fromEntries(headers.split(",").map((header) => header.split("="))) };
  });
}
