/** What is being written for an agent: a text, or data by a schema, and in either case raw JSON instead. */
import { useState } from "preact/hooks";
import type { Part } from "../../../../../protocol/a2a/model.ts";
import { messageOf } from "../../../../../protocol/errors.ts";
import type { JsonObject } from "../../../../../protocol/json.ts";
import { fromJson, toJson } from "../../../../../protocol/json-text/number.ts";
import { Alert, Field } from "../ui/widgets.tsx";
import { SchemaFields } from "./fields.tsx";
import { initialOf, shapeOf } from "./shape.ts";

interface Draft {
  value: unknown;
  /** Set while it is edited as JSON. */
  raw?: string;
}

export interface DraftOptions {
  /** A draft is kept under this until the page is left, and never stored: it may hold a secret. */
  key: string;
  label: string;
  schema?: JsonObject;
  example?: string;
}

const drafts = new Map<string, Draft>();

export function forgetDrafts(): void {
  drafts.clear();
}

export function hasDraft(key: string): boolean {
  return drafts.has(key);
}

/** `parts` throws if the raw JSON is none. */
export function useDraft({ key, label, schema, example }: DraftOptions) {
  const [, setEdits] = useState(0);
  const [problem, setProblem] = useState<string>();
  const draft = drafts.get(key) ?? { value: schema ? initialOf(shapeOf(schema, schema), schema) : "" };
  const { value, raw } = draft;
  const change = (next: Draft) => {
    drafts.set(key, next);
    setProblem(undefined);
    setEdits((edits) => edits + 1);
  };
  const switchMode = () => {
    try {
      if (raw === undefined) change({ value, raw: schema ? (toJson(value, 2) ?? "") : "{}" });
      else change({ value: schema ? parsed(raw) : value });
    } catch (error) {
      setProblem(messageOf(error));
    }
  };
  const set = (next: unknown) => change({ value: next });
  const editor =
    raw !== undefined ? (
      <Field label="JSON" hint={!schema && "It is sent as a data part."}>
        <textarea
          class="mono"
          rows={3}
          spellcheck={false}
          value={raw}
          onInput={(event) => change({ value, raw: event.currentTarget.value })}
        />
      </Field>
    ) : schema ? (
      <SchemaFields key={key} schema={schema} value={value} set={set} />
    ) : (
      <Field label={label}>
        <textarea
          rows={3}
          required
          placeholder={example}
          value={String(value)}
          onInput={(event) => set(event.currentTarget.value)}
        />
      </Field>
    );
  return {
    forget: () => void drafts.delete(key),
    fields: (
      <>
        {editor}
        {problem && <Alert>{problem}</Alert>}
      </>
    ),
    modeButton: (
      <button type="button" aria-pressed={raw !== undefined} onClick={switchMode}>
        Raw JSON
      </button>
    ),
    parts: (): Part[] =>
      raw !== undefined ? [{ data: parsed(raw) }] : schema ? [{ data: value }] : [{ text: String(value) }],
  };
}

function parsed(raw: string): unknown {
  try {
    return fromJson(raw);
  } catch (error) {
    throw new Error(`That is not JSON: ${messageOf(error)}`);
  }
}
