import fc from "fast-check";
import { expect, test } from "vitest";
import { pushToLegacy, setPushFromLegacy } from "../../protocol/a2a/legacy-requests.ts";
import { createPushConfigRequest, sendMessageRequest } from "../../protocol/a2a/requests.ts";

const SEEDED = { seed: 1 };
const word = fc.stringMatching(/^[a-zA-Z]{1,12}$/);

test("a request reads the same in each of ProtoJSON's spellings", () => {
  const spellings = fc.property(word, fc.jsonValue(), fc.nat(), (id, data, length) => {
    const canonical = {
      message: { messageId: id, role: "ROLE_USER", parts: [{ data, mediaType: id }], metadata: { a_b: data } },
      configuration: { historyLength: length },
    };
    const parts = [{ data, text: null, media_type: id }];
    const other = {
      message: { message_id: id, task_id: "", role: 1, parts, metadata: { a_b: data }, extensions: null },
      configuration: { history_length: String(length) },
    };
    for (const request of [canonical, other]) expect(sendMessageRequest.parse(request)).toEqual(canonical);
  });
  fc.assert(spellings, SEEDED);
});

test("a push config survives 0.3", () => {
  const fields = { taskId: word, id: word, url: fc.string(), token: word, authentication: fc.record({ scheme: word }) };
  const roundTrip = fc.property(fc.record(fields, { requiredKeys: ["taskId", "id", "url"] }), (config) => {
    expect(createPushConfigRequest.parse(setPushFromLegacy(pushToLegacy(config)))).toEqual(config);
  });
  fc.assert(roundTrip, SEEDED);
});
