import { useState } from "preact/hooks";
import { spelledOut } from "../../../../../protocol/invisible.ts";
import { path, withQuery } from "../address.ts";
import { post } from "../gateway/api.ts";
import type { ApprovalList } from "../gateway/replies.ts";
import { useResource } from "../gateway/resource.ts";
import { signedIn } from "../gateway/session.ts";
import { Confirmed } from "../ui/action.tsx";
import { count } from "../ui/format.ts";
import { Json, Parts } from "../ui/parts.tsx";
import { Card, type Queued, QueuePage } from "../ui/queue.tsx";
import { Facts, Field, Pager, TaskLink, Time } from "../ui/widgets.tsx";

type Approval = ApprovalList["approvals"][number];

export function ApprovalsView({ pageToken }: { pageToken?: string }) {
  const list = useResource<ApprovalList>(withQuery("admin/approvals", { pageToken }));
  const { approvals = [], nextPageToken } = list.data ?? {};
  return (
    <QueuePage
      title="Approvals"
      about={`${nextPageToken ? "Over " : ""}${count(approvals.length, "call waits", "calls wait")} for a yes.`}
      list={list}
      items={approvals.toReversed()}
      keyOf={({ id }) => id}
      mayBeBeyond={({ since }) => nextPageToken !== undefined && since <= (approvals.at(-1)?.since ?? "")}
      hint={
        <>
          A call comes here when a rule with <code>then: approve</code> fits it.
        </>
      }
      card={(entry) => <ApprovalCard {...entry} key={entry.key} />}
    >
      <Pager field="pageToken" now={pageToken} next={nextPageToken} />
    </QueuePage>
  );
}

function ApprovalCard({ item: approval, isGone }: Queued<Approval>) {
  const { id, task, caller, agent, skill, policy, rule, repeats, since, expiresAt } = approval;
  const [done, setDone] = useState<string>();
  const [reason, setReason] = useState("");
  const call = spelledOut(skill === undefined ? agent : `${agent}/${skill}`);
  const outcome = done ?? (isGone ? "no longer waits" : undefined);
  const decide = (decision: "approve" | "deny", past: string) => async () => {
    await post(path`admin/approvals/${id}`, { decision, reason: decision === "deny" ? reason : undefined });
    setDone(past);
    return `The call of ${caller} to ${call} is ${past}.`;
  };
  const again = repeats && (
    <p class="caution">The same call was approved before, in task {repeats}. This would run it again.</p>
  );
  const what = (
    <p>
      <bdi>{spelledOut(caller)}</bdi> calls <code>{call}</code> with:
    </p>
  );
  const { name, isAdmin } = signedIn() ?? {};
  const isOwn = caller === name;
  return (
    <Card title={call} outcome={outcome}>
      <Facts
        of={{
          Caller: <bdi>{spelledOut(caller)}</bdi>,
          Since: <Time at={since} />,
          Lapses: <Time at={expiresAt} />,
          Task: isAdmin && <TaskLink id={task} />,
        }}
      />
      <div class="rule">
        <p>
          Rule <strong>{policy}</strong>
          {rule?.reason && `: ${rule.reason}`}
        </p>
        {rule ? <code class="muted">{rule.when}</code> : <small>It is no longer in the configuration.</small>}
      </div>
      <Payload {...approval} />
      {again}
      <div class="actions">
        <Confirmed
          label="Approve"
          look="primary"
          isOff={isOwn || outcome !== undefined}
          title="Approve this call?"
          verb="Approve the call"
          run={decide("approve", "approved")}
        >
          {what}
          <Payload {...approval} />
          {again}
        </Confirmed>
        <Confirmed
          label="Deny"
          look="danger"
          isOff={isOwn || outcome !== undefined}
          title="Deny this call?"
          verb="Deny the call"
          run={decide("deny", "denied")}
        >
          {what}
          <Payload {...approval} />
          <Field label="Reason" hint="The caller is told it.">
            <textarea
              rows={2}
              maxLength={2000}
              value={reason}
              onInput={(event) => setReason(event.currentTarget.value)}
            />
          </Field>
        </Confirmed>
        {isOwn && <small>This is your own call, so someone else must decide.</small>}
      </div>
    </Card>
  );
}

/** All that the agent would get, and that the approval is bound to. */
function Payload({ arguments: args, parts, context }: Approval) {
  return (
    <div class="parts">
      {(parts.length === 0 || Object.keys(args).length > 0) && <Json value={args} isExact />}
      {parts.length > 0 && <Parts parts={parts} isExact />}
      {context && (
        <>
          <small>With the brief</small>
          <Json value={context} isExact />
        </>
      )}
    </div>
  );
}
