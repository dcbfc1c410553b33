/** Seeded replies, as JSON text, on which two languages are likely to disagree. */
import fc from "fast-check";

const NUMBERS = "1.0 -0 -0.0 1e400 -1E+400 1e-400 19.90 1e21 1e20 1e-6 1e-7 5e-324 1e23 9007199254740993 0e999".split(
  " ",
);
const UNITS = [
  "a",
  "é",
  "😀",
  "\uffff",
  "\ue000",
  "\ud83d",
  "\ude00",
  "\0",
  "\x7f",
  "\u2028",
  '"',
  "\\",
  "\n",
  "1",
  "10",
];

const text = fc.array(fc.constantFrom(...UNITS), { maxLength: 3 }).map((units) => units.join(""));
const number = fc.oneof(
  fc.constantFrom(...NUMBERS, `1${"0".repeat(21)}`, "9".repeat(5000), `1.${"0".repeat(400)}`),
  fc.double({ noNaN: true, noDefaultInfinity: true }).map(String),
  fc.bigInt({ min: -(10n ** 25n), max: 10n ** 25n }).map(String),
  fc.stringMatching(/^-?[1-9]\d{0,9}\.\d{1,12}(e-?\d{1,2})?$/),
);
const list = (item) => fc.array(item, { maxLength: 4 }).map((items) => `[${items}]`);
const object = (value) =>
  fc
    .uniqueArray(fc.tuple(text, value), { selector: ([key]) => key, maxLength: 5 })
    .map((members) => `{${members.map(([key, item]) => `${JSON.stringify(key)}:${item}`)}}`);
const json = (arbitrary) => arbitrary.map((value) => JSON.stringify(value));
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    number,
    json(fc.oneof(text, fc.constantFrom(null, true, false))),
    list(tie("value")),
    object(tie("value")),
  ),
}));

const bytes = (encoding) => fc.uint8Array({ maxLength: 7 }).map((raw) => Buffer.from(raw).toString(encoding));
const mimeType = fc.constantFrom("image/png", "");
const uri = fc.constantFrom(
  "file:///a/b c.pdf",
  "file:///é%20.txt?x#y",
  "memo://one",
  "urn:a:b c",
  "https://a.example/",
);
const file = (content) => fc.record({ ...content, filename: text, mediaType: mimeType });
const part = fc.oneof(
  json(fc.record({ text })),
  json(fc.oneof(file({ raw: fc.oneof(bytes("base64"), bytes("base64url")) }), file({ url: uri }))),
  value.map((data) => `{"data":${data}}`),
);
const typed = (type, fields) => fc.record({ type: fc.constant(type), ...fields });
const block = fc.oneof(
  typed("text", { text }),
  typed("image", { data: bytes("base64"), mimeType }),
  typed("resource_link", { uri, name: text }),
  typed("resource", {
    resource: fc.oneof(fc.record({ uri, text }), fc.record({ uri, blob: bytes("base64"), mimeType })),
  }),
  typed("hologram", { text }),
);
const reply = fc.oneof(
  fc
    .tuple(list(list(part).map((parts) => `{"parts":${parts}}`)), list(part))
    .map(([artifacts, parts]) => `{"artifacts":${artifacts},"parts":${parts}}`),
  fc
    .tuple(list(json(block)), value)
    .map(([content, data]) => `{"result":{"content":${content},"structuredContent":${data}}}`),
);

export const oddReplies = (count) => fc.sample(reply, { seed: 24, numRuns: count });
