import { isTerminal } from "../../../../../../protocol/a2a/model.ts";
import { toJson } from "../../../../../../protocol/json-text/number.ts";
import type { TaskDetail } from "../../../../admin/task-replies.ts";
import { path } from "../../address.ts";
import { get } from "../../gateway/api.ts";
import { useResource } from "../../gateway/resource.ts";
import { useFeed } from "../../gateway/task-feed.ts";
import { Action } from "../../ui/action.tsx";
import { save } from "../../ui/files.ts";
import { Parts } from "../../ui/parts.tsx";
import { Alert, Facts, Heading, Loaded, Section, State, TaskLink, Time } from "../../ui/widgets.tsx";
import { durationOf, Target } from "../tasks.tsx";
import { Cancel, Reply } from "./reply.tsx";
import { sealsOf, Timeline } from "./timeline.tsx";

export function TaskView({ id }: { id: string }) {
  const feed = useFeed(id);
  const hasEnded = feed.status !== undefined && isTerminal(feed.status.state);
  const detail = useResource<TaskDetail>(path`admin/tasks/${id}`, { every: hasEnded ? 30_000 : 1000 });
  const download = async () => save(`trail-${id}.json`, [toJson(await get(path`trails/${id}`), 2)]);
  return (
    <>
      <Heading title="Task" about={<code>{id}</code>}>
        {detail.data && (
          <>
            <Cancel id={id} feed={feed} />
            <Action label="Download trail" run={download} />
          </>
        )}
      </Heading>
      <Loaded resource={detail}>
        {({ task, request, trail, isCut, ...rest }) => (
          <div class="stack">
            <div class="panel">
              <Facts
                of={{
                  State: (
                    <span role="status">
                      <State {...task} />
                    </span>
                  ),
                  Error: task.error && <code>{task.error}</code>,
                  Caller: <bdi>{task.owner}</bdi>,
                  Agent: <Target {...task} />,
                  Started: <Time at={task.createdAt} />,
                  Took: durationOf(task),
                  Seals: sealsOf(trail),
                  "Part of": task.parent && <TaskLink id={task.parent} />,
                }}
              />
            </div>
            <div class="columns">
              <Section title="Request">
                <div class="panel">
                  <Parts parts={request} />
                </div>
              </Section>
              <Section title={isTerminal(task.state) ? "Result" : "So far"}>
                <div class="panel stack">
                  <Reply id={id} feed={feed} task={task} />
                </div>
              </Section>
            </div>
            {isCut && <Alert>This tree is too large to show whole. Download the trail for all of it.</Alert>}
            <Section title="Trail">
              <Timeline {...{ task, trail, ...rest }} />
            </Section>
          </div>
        )}
      </Loaded>
    </>
  );
}
