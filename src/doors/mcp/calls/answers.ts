/** A client's input responses, on their way to the task that asked. */

import * as z from "zod";
import type { Part } from "../../../../protocol/a2a/model.ts";
import { hasCode } from "../../../../protocol/errors.ts";
import { check, type JsonObject, jsonObject } from "../../../../protocol/json.ts";
import { ELICIT } from "../../../../protocol/mcp/forms.ts";
import type { TaskRecord } from "../../../tasks/task.ts";
import type { Watch } from "../../../tasks/watch.ts";
import { callerOf, senderOf } from "../../http/request-context.ts";
import { callMetadataOf, type McpClient } from "../envelope.ts";
import type { ClusterServices, McpRequest } from "../services.ts";
import type { ClientState } from "../sessions/client-state.ts";
import { DAY_MS, localState, sharedState } from "../sessions/client-state.ts";
import { ANSWER, type Question, questionOf, uniqueKey } from "./question.ts";

export const inputResponsesSchema = z.record(z.string(), jsonObject);

export type InputResponses = z.infer<typeof inputResponsesSchema>;

const elicitResult = z.object({ action: z.enum(["accept", "decline", "cancel"]), content: jsonObject.nullish() });

export interface ClientAnswer {
  client: McpClient;
  task: TaskRecord;
  question: Question;
  /** Under the keys of the question's requests. */
  responses: InputResponses;
}

/** The responses that a question asked for, under its own keys. Any other is ignored. */
export function responsesTo({ requests }: Question, given: InputResponses, keyFor = (key: string) => key) {
  const entries = Object.entries(requests).flatMap(([key, { method }]) => {
    const response = Object.hasOwn(given, keyFor(key)) ? given[keyFor(key)] : undefined;
    if (response && method === ELICIT) check(elicitResult, response, "INVALID_PARAMS", "answer");
    return response ? [[key, response] as const] : [];
  });
  return Object.fromEntries(entries);
}

/** Gives a task its answer, and watches what follows. */
export async function deliver(request: McpRequest, answer: ClientAnswer): Promise<Watch> {
  const { client, task, question, responses } = answer;
  const { services } = request;
  const caller = callerOf(request);
  const parts = partsOf(answer);
  if (!parts) {
    await cancel(request, task.id);
    return services.tasks.watch(caller, task.id);
  }
  const metadata = callMetadataOf(client, question.kind === "relayed" ? responses : undefined);
  // One messageId for each turn, so of two answers that race only one reaches the agent.
  const messageId = `${task.id}.answer-${task.turns.length}`;
  return services.tasks
    .send({ ...senderOf(request), taskId: task.id, messageId, parts, metadata })
    .catch((error: unknown) => {
      // The task went on or ended meanwhile.
      if (hasCode(error, "UNSUPPORTED_OPERATION")) return services.tasks.watch(caller, task.id);
      throw error;
    });
}

/** Cancels a task, unless its end came first. */
export function cancel(request: McpRequest, taskId: string): Promise<void> {
  return canceler(request, taskId)();
}

/** `cancel` for later. It keeps nothing of the request. */
export function canceler(request: McpRequest, taskId: string): () => Promise<void> {
  const [{ tasks }, caller] = [request.services, callerOf(request)];
  return async () => {
    await tasks.cancel(caller, taskId).catch((error: unknown) => {
      if (!hasCode(error, "TASK_NOT_CANCELABLE")) throw error;
    });
  };
}

/** An answer as an agent that knows no MCP metadata reads it, or nothing if the task can't go on. */
function partsOf({ task, question: { kind }, responses }: ClientAnswer): Part[] | undefined {
  const { action, content } = elicitResult.safeParse(Object.values(responses)[0]).data ?? {};
  if (kind === "relayed") return [action === "accept" && content ? { data: content } : { text: action ?? "accept" }];
  if (action === "accept") {
    if (kind === "sign-in") return [{ text: "The user has opened the link to sign in." }];
    return [kind === "form" ? { data: content ?? {} } : { text: String(content?.[ANSWER] ?? "") }];
  }
  // An agent may do without an answer. It can't without a sign-in, nor a tool without its arguments.
  const goesOn = action === "decline" && kind !== "sign-in" && task.handoff;
  return goesOn ? [{ text: "The user declined to answer." }] : undefined;
}

/** Answers that come apart from their call. Those to a question of several requests wait here until they are whole. */
export class Answers {
  readonly #local = localState<InputResponses>();
  readonly #shared: ClientState<InputResponses> | undefined;

  constructor(nodes: ClusterServices | undefined) {
    this.#shared = nodes && sharedState(nodes, "answers", DAY_MS);
  }

  /** Takes responses under their unique keys. Those to a question that is over are ignored. */
  async take(request: McpRequest, client: McpClient, taskId: string, given: InputResponses): Promise<void> {
    const task = await request.services.tasks.get(callerOf(request), taskId);
    const question = questionOf(task);
    if (!question) return;
    const fresh = responsesTo(question, given, (key) => uniqueKey(question.round, key));
    if (Object.keys(fresh).length === 0) return;

    const key = uniqueKey(task.id, question.round);
    const kept = this.#stateFor(question);
    const responses = await kept.update(key, (earlier) => ({ ...fresh, ...earlier }));
    if (Object.keys(responses).length < Object.keys(question.requests).length) return;
    try {
      (await deliver(request, { client, task, question, responses })).close();
    } catch (error) {
      // The client may answer otherwise next time.
      await kept.update(key, () => Object.fromEntries(Object.entries(responses).filter(([one]) => !(one in fresh))));
      throw error;
    }
    await kept.delete(key);
  }

  /** A legacy client's response to a request of ours, whose id is the task's and then the unique key. */
  async takeResponse(request: McpRequest, client: McpClient, { id, result }: JsonObject): Promise<void> {
    const [, taskId, key] = /^([^/]+)\/(.+)$/s.exec(typeof id === "string" ? id : "") ?? [];
    if (!taskId || !key) return;
    const question = questionOf(await request.services.tasks.get(callerOf(request), taskId));
    const asked = Object.entries(question?.requests ?? {}).find(
      ([own]) => uniqueKey(question?.round ?? "", own) === key,
    );
    if (!asked) return;

    // The client won't try again, and its call waits: so an error, or nonsense, must end the question too.
    const response =
      asked[1].method === ELICIT && !elicitResult.safeParse(result).success
        ? { action: "cancel" }
        : jsonObject.safeParse(result).data;
    await (response ? this.take(request, client, taskId, { [key]: response }) : cancel(request, taskId));
  }

  async received(task: TaskRecord, question: Question): Promise<InputResponses> {
    return (await this.#stateFor(question).get(uniqueKey(task.id, question.round))) ?? {};
  }

  /** The answer to a single request is whole at once. */
  #stateFor({ requests }: Question): ClientState<InputResponses> {
    return this.#shared && Object.keys(requests).length > 1 ? this.#shared : this.#local;
  }
}
