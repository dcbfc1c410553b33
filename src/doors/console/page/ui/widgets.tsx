/** Small components that the views share. */
import { type ComponentChildren, cloneElement, type VNode } from "preact";
import { useEffect, useId } from "preact/hooks";
import { STATE, type TaskState } from "../../../../../protocol/a2a/model.ts";
import { changed, path } from "../address.ts";
import type { Resource } from "../gateway/resource.ts";
import { clock } from "./format.ts";

export type Tone = "good" | "busy" | "warn" | "bad" | "idle";

export interface Parent {
  children?: ComponentChildren;
}

export const TONES: Record<TaskState, Tone> = {
  [STATE.submitted]: "busy",
  [STATE.working]: "busy",
  [STATE.inputRequired]: "warn",
  [STATE.authRequired]: "warn",
  [STATE.completed]: "good",
  [STATE.failed]: "bad",
  [STATE.rejected]: "bad",
  [STATE.canceled]: "idle",
};

const AWAITED = { approve: "needs approval", confirm: "needs confirming", connect: "needs a login" };

export function Badge({ tone, children }: Parent & { tone: Tone }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function stateName(state: TaskState): string {
  return state.replace("TASK_STATE_", "").replace("_", " ").toLowerCase();
}

export function State(task: { state: TaskState; isEscalated?: boolean; awaits?: keyof typeof AWAITED }) {
  const waits = task.isEscalated ? "escalated" : task.awaits && AWAITED[task.awaits];
  return <Badge tone={waits ? "warn" : TONES[task.state]}>{waits ?? stateName(task.state)}</Badge>;
}

export function Alert({ children }: Parent) {
  return (
    <p class="alert" role="alert">
      {children}
    </p>
  );
}

export function Empty({ title, children }: Parent & { title: string }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

/** A view's title, which is also the tab's. The children stand at its right. */
export function Heading({ title, about, children }: Parent & { title: string; about?: ComponentChildren }) {
  useEffect(() => {
    document.title = `${title} · Waybill`;
  }, [title]);
  return (
    <div class="heading">
      <div>
        <h1>{title}</h1>
        <p class="muted">{about}</p>
      </div>
      <div class="actions">{children}</div>
    </div>
  );
}

export function Section({ title, beside, children }: Parent & { title: string; beside?: ComponentChildren }) {
  return (
    <section aria-label={title}>
      <div class="summary title">
        <h2>{title}</h2>
        {beside}
      </div>
      {children}
    </section>
  );
}

/** Leaves out each fact that has no value. */
export function Facts({ of, isList }: { of: Record<string, ComponentChildren>; isList?: boolean }) {
  const given = Object.entries(of).filter(([, value]) => value);
  return (
    <dl class={isList ? "facts listed" : "facts"}>
      {given.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Field({ label, hint, children }: { label: string; hint?: ComponentChildren; children: VNode }) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {cloneElement(children, { id, "aria-describedby": hint ? `${id}-hint` : undefined })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Loaded<Data>({
  resource,
  children,
}: {
  resource: Resource<Data>;
  children(data: Data): ComponentChildren;
}) {
  if (resource.data !== undefined) return <>{children(resource.data)}</>;
  return resource.error ? <Alert>{resource.error}</Alert> : <p class="loading">Loading…</p>;
}

/** `field` is the one in the address that holds the token of a later page. */
export function Pager({ field, now, next, children }: Parent & { field: string; now?: string; next?: string }) {
  return (
    <div class="pager">
      <span class="muted">{children}</span>
      {now && (
        <a class="button" href={changed({ [field]: undefined })}>
          First page
        </a>
      )}
      {next && (
        <a class="button" href={changed({ [field]: next })}>
          Next page
        </a>
      )}
    </div>
  );
}

export function TaskLink({ id, children }: Parent & { id: string }) {
  return <a href={path`#/tasks/${id}`}>{children ?? <code>{id}</code>}</a>;
}

export function AgentLink({ name }: { name: string }) {
  return <a href={path`#/agents/${name}`}>{name}</a>;
}

export function Time({ at }: { at: string }) {
  return (
    <time dateTime={at} title={at}>
      {clock(at)}
    </time>
  );
}
