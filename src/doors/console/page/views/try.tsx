/** Calls any skill as the operator, through the same A2A door as every other caller. */
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { isTerminal, type Part } from "../../../../../protocol/a2a/model.ts";
import { spelledOut } from "../../../../../protocol/invisible.ts";
import { toJson } from "../../../../../protocol/json-text/number.ts";
import { KEY } from "../../../../../protocol/metadata.ts";
import type { TaskList } from "../../../admin/task-replies.ts";
import { changed, path, replace, withQuery } from "../address.ts";
import { useDraft } from "../form/draft.tsx";
import { hasCredential, hasStatus } from "../gateway/api.ts";
import { BASE } from "../gateway/oauth.ts";
import type { AgentList, Skill, SkillList } from "../gateway/replies.ts";
import { useResource } from "../gateway/resource.ts";
import { type Begun, beginTask, useFeed } from "../gateway/task-feed.ts";
import { Action, Form, Question } from "../ui/action.tsx";
import { copy } from "../ui/files.ts";
import { Alert, Empty, Field, Heading, Loaded, State, TaskLink } from "../ui/widgets.tsx";
import { Cancel, Reply } from "./task/reply.tsx";

const SEND_TIMEOUT_MS = 30_000;
/** The same call again within this time may be a slow double click. */
const REPEAT_MS = 30_000;
const STAGES = { sending: "Sending…", lost: "Sent, but no reply came" };
const MAX_SKILLS = 10_000;

export function TryView(query: { agent?: string; skill?: string; task?: string }) {
  const list = useResource<AgentList>("admin/agents", { every: 10_000 });
  const agents = list.data?.agents.map(({ name }) => name) ?? [];
  const agent = query.agent ?? agents[0];
  const offered = useResource<SkillList>(agent && withQuery("admin/skills", { agent, pageSize: String(MAX_SKILLS) }), {
    every: 10_000,
  });
  const skills = offered.data?.skills.map(({ id }) => id) ?? [];
  const id = query.skill ?? skills[0];
  const skill = useResource<Skill>(agent && id && withQuery(path`admin/agents/${agent}/skill`, { id }), {
    every: Infinity,
  });
  // Once the address names them, a change in either list can't swap the form under the operator's hands.
  useLayoutEffect(() => {
    if (id !== undefined && query.skill === undefined) replace(changed({ agent, skill: id }));
  }, [agent, id, query.skill]);

  const begun = useRef<Begun>(undefined);
  const [stage, onSending] = useState<keyof typeof STAGES>();
  const task = useResource<TaskList>(query.task && withQuery("admin/tasks", { id: query.task }));
  const summary = task.data?.tasks[0];
  const onBegun = (one: Begun) => {
    begun.current = one;
    replace(changed({ task: one.id }));
  };
  const doubt = summary?.agent !== agent || summary?.skill !== id ? undefined : doubtAbout(summary);
  return (
    <>
      <Heading title="Try a skill" about="The call is real, and is made as you." />
      <Loaded resource={list}>
        {() =>
          agent === undefined ? (
            <Empty title="There is no agent to try">Add one to the configuration.</Empty>
          ) : (
            <div class="columns">
              <div class="panel fields">
                <div class="pair">
                  <Choice
                    label="Agent"
                    names={agents}
                    name={agent}
                    choose={(one) => replace(changed({ agent: one, skill: undefined }))}
                  />
                  <Choice
                    label="Skill"
                    names={skills}
                    name={id}
                    choose={(one) => replace(changed({ agent, skill: one }))}
                  />
                </div>
                {id === undefined && offered.data ? (
                  <Alert>
                    {agents.includes(agent)
                      ? `${agent} offers no skill now. Its page under Agents says why.`
                      : `There is no agent ${agent}.`}
                  </Alert>
                ) : (
                  <Loaded resource={skill}>
                    {(data) => <Call key={skill.source} skill={data} {...{ doubt, onSending, onBegun }} />}
                  </Loaded>
                )}
              </div>
              {stage ? (
                <Empty title={STAGES[stage]}>
                  The call may be running. It is then among the <a href="#/tasks">tasks</a>.
                </Empty>
              ) : !query.task ? (
                <Empty title="Nothing sent yet">Progress, questions and the result appear here.</Empty>
              ) : task.data && !summary ? (
                <Empty title="That task is gone">
                  Tasks are kept for <code>limits.retention</code>.
                </Empty>
              ) : (
                <Trial
                  key={query.task}
                  id={query.task}
                  task={summary}
                  begun={begun.current?.id === query.task ? begun.current : undefined}
                />
              )}
            </div>
          )
        }
      </Loaded>
    </>
  );
}

/** Why another call might do the last one's work twice. */
function doubtAbout(last: TaskList["tasks"][number] | undefined): string | undefined {
  if (last && !isTerminal(last.state)) return "Your last call to this skill has not ended.";
  return last?.error === "OUTCOME_UNKNOWN" ? "Your last call to this skill may have run, though it failed." : undefined;
}

function Choice({
  label,
  names,
  name,
  choose,
}: {
  label: string;
  names: string[];
  name?: string;
  choose(name: string): void;
}) {
  const isListed = names.includes(name ?? "");
  return (
    <Field label={label}>
      <select value={isListed ? name : ""} onChange={(event) => choose(event.currentTarget.value)}>
        {!isListed && <option value="" disabled />}
        {names.map((one) => (
          <option key={one} value={one}>
            {spelledOut(one)}
          </option>
        ))}
      </select>
    </Field>
  );
}

interface CallProps {
  skill: Skill;
  doubt: string | undefined;
  /** Tells how a message stands for which there is no task yet. */
  onSending(stage: keyof typeof STAGES | undefined): void;
  onBegun(begun: Begun): void;
}

function Call({ skill, doubt, onSending, onBegun }: CallProps) {
  const { agent, id, description, inputSchema: schema, examples, isGranted } = skill;
  const draft = useDraft({ key: `call ${agent}/${id}`, label: "Message", schema, example: examples?.[0] });
  const [warning, setWarning] = useState<string>();
  const sent = useRef<{ content: string; at: number }>(undefined);
  const [command, setCommand] = useState<string>();
  // A message whose answer was lost goes again under its own id, so that it runs once.
  const unanswered = useRef<{ content: string; messageId: string }>(undefined);
  const messageOf = (messageId: string, parts: Part[]) => ({
    messageId,
    role: "ROLE_USER",
    parts,
    metadata: { [KEY.skill]: id },
  });
  const send = async () => {
    const parts = draft.parts();
    const content = toJson(parts);
    // `randomUUID` exists only on HTTPS and on loopback.
    if (unanswered.current?.content !== content)
      unanswered.current = { content, messageId: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    onSending("sending");
    try {
      onBegun(await beginTask(agent, messageOf(unanswered.current.messageId, parts), SEND_TIMEOUT_MS));
    } catch (error) {
      onSending(hasStatus(error, 0) ? "lost" : undefined);
      throw hasStatus(error, 0) ? new Error(`${error.message} Send it again as it is: it will run only once.`) : error;
    }
    onSending(undefined);
    unanswered.current = undefined;
    sent.current = { content, at: Date.now() };
    return undefined;
  };
  const sendOrAsk = async () => {
    const isRepeat = sent.current?.content === toJson(draft.parts()) && Date.now() < sent.current.at + REPEAT_MS;
    const why = doubt ?? (isRepeat ? "You have just made this very call." : undefined);
    setWarning(why);
    return why ? undefined : send();
  };
  const copyCommand = async () => {
    const text = curlFor(agent, messageOf("", draft.parts()));
    setCommand(text);
    return copy(text);
  };
  if (!isGranted)
    return (
      <Alert>
        Your key may not call this. Add <code>{agent}</code> to its caller's <code>allow</code>.
      </Alert>
    );
  return (
    <>
      <p class="muted text about">{description}</p>
      <Form
        verb="Send"
        run={sendOrAsk}
        beside={
          <>
            {draft.modeButton}
            <Action label="Copy as curl" run={copyCommand} />
          </>
        }
      >
        {draft.fields}
      </Form>
      {command && <pre class="address exact">{command}</pre>}
      {warning && (
        <Question title="Call it again?" verb="Call it again" run={send} close={() => setWarning(undefined)}>
          <p>
            {warning} Another call to{" "}
            <code>
              {agent}/{id}
            </code>{" "}
            may do the same work twice.
          </p>
        </Question>
      )}
    </>
  );
}

/** For a POSIX shell. The key is left to the environment, and each run makes its own `messageId`. */
function curlFor(agent: string, message: object): string {
  const quoted = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;
  const body = quoted(toJson({ message })).replace('"messageId":""', () => `"messageId":"'"$(date +%s)-$$-$RANDOM"'"`);
  return [
    `curl ${quoted(BASE + path`agents/${agent}/a2a/message:send`)}`,
    ...(hasCredential() ? ['-H "authorization: Bearer $WAYBILL_KEY"'] : []),
    "-H 'content-type: application/json' -H 'a2a-version: 1.0'",
    `--data-raw ${body}`,
  ].join(" \\\n  ");
}

function Trial({
  id,
  task,
  begun,
}: {
  id: string;
  task: TaskList["tasks"][number] | undefined;
  begun: Begun | undefined;
}) {
  const feed = useFeed(id, begun);
  const state = feed.status?.state;
  const panel = useRef<HTMLElement>(null);
  // Whoever has just sent a message waits for its reply.
  useLayoutEffect(() => {
    if (begun) panel.current?.scrollIntoView({ block: "nearest" });
  }, []);
  return (
    <section ref={panel} class="panel stack trial" aria-label="Reply">
      <div class="summary">
        <span role="status">{state && <State {...(task?.state === state ? task : { state })} />}</span>
        <div class="actions">
          <TaskLink id={id}>See its trail</TaskLink>
          <Cancel id={id} feed={feed} />
        </div>
      </div>
      <Reply id={id} feed={feed} task={task} />
    </section>
  );
}
