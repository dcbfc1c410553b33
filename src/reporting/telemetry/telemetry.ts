import { STATE, type TaskState } from "../../../protocol/a2a/model.ts";
import { type ErrorCode, WaybillError } from "../../../protocol/errors.ts";
import type { ModelReply, Provider } from "../../agents/models/provider.ts";
import { traitsOf } from "../../config/agents.ts";
import type { Endpoint } from "../../config/sections/model-endpoint.ts";
import { type Collector, collectorOf, type Variables } from "../../config/sections/telemetry.ts";
import type { Http } from "../../io/http.ts";
import type { Log, LogLevel } from "../../io/log.ts";
import { isSampled, type SpanContext, spanUnder } from "../../io/trace-context.ts";
import type { Settings } from "../../settings.ts";
import type { AppliedEvent, TaskObserver } from "../../tasks/observer.ts";
import type { HandoffState, TaskRecord } from "../../tasks/task.ts";
import { traceIdOf } from "../../tasks/trace.ts";
import { Exporter } from "./exporter.ts";
import { MetricCounts, OTHER, type Series } from "./metrics.ts";
import { type ModelCall, spanOfHandoff, spanOfModelCall, spanOfTask, stateLabel } from "./spans.ts";

/** Any other final state is logged at `debug`. */
const LEVELS: Partial<Record<TaskState, LogLevel>> = { [STATE.failed]: "warn", [STATE.rejected]: "info" };

/** For several processes that answer at one address, and so are scraped as one. */
export interface SharedMetrics {
  own: MetricCounts;
  /** Returns the counts of all processes. */
  gather(): Promise<Series[]>;
}

export interface TelemetryOptions {
  settings(): Settings;
  variables: Variables;
  shared: SharedMetrics | undefined;
  http: Http;
  log: Log;
  /** The log without stripping, for lines that hold only already stripped names and our own codes. */
  sink: Log;
}

/** Turns task events into metrics, spans and log lines. */
export class Telemetry implements TaskObserver {
  readonly #options: TelemetryOptions;
  readonly #tally: MetricCounts;
  readonly #exporter: Exporter;
  #configured: { by: Settings; collector: Collector | undefined } | undefined;

  constructor(options: TelemetryOptions) {
    const { variables, shared, http, log } = options;
    this.#options = options;
    this.#tally = shared?.own ?? new MetricCounts();
    const count = (result: string, spans: number) => this.#tally.add("spans_total", [result], spans);
    this.#exporter = new Exporter({ collector: () => this.#collector, count, http, log });
    for (const warning of variables.warnings) log("warn", warning);
  }

  /** The span context for a new task. Returns undefined without a collector, since nobody would see the span. */
  spanUnder(parent: SpanContext | undefined): SpanContext | undefined {
    const collector = this.#collector;
    return collector && spanUnder(parent, collector.sample);
  }

  committed(_latest: TaskRecord, changes: readonly AppliedEvent[]): void {
    for (const change of changes) {
      const { before, task } = change;
      this.#countFindings(change);
      if (before.handoff?.isOpen && !task.handoff?.isOpen) this.#handoffClosed(before.handoff, change);
      if (task.phase === "ended" && before.phase !== "ended") this.#taskEnded(change);
    }
  }

  refused(code: ErrorCode): void {
    this.#tally.add("refusals_total", [code]);
  }

  /** Wraps a provider so that every attempt is counted and traced. */
  instrument(provider: Provider, endpoint: Endpoint): Provider {
    return {
      chat: (request, options) =>
        this.#attempt({ endpoint, operation: "chat", ...options }, provider.chat(request, options)),
      embed: (texts, signal) =>
        this.#attempt({ endpoint, operation: "embeddings", signal }, provider.embed(texts, signal)),
    };
  }

  async counted(): Promise<Series[]> {
    return this.#options.shared?.gather() ?? this.#tally.series;
  }

  /** An agent's name, or `OTHER` unless it is configured: registered agents come and go, and choose their names. */
  labelFor(agent: string): string {
    const { config, membership } = this.#options.settings();
    return config.agents.has(agent) && !membership.registered.has(agent) ? agent : OTHER;
  }

  close(): Promise<void> {
    return this.#exporter.close();
  }

  get #collector(): Collector | undefined {
    const by = this.#options.settings();
    if (this.#configured?.by !== by) {
      this.#configured = { by, collector: collectorOf(by.config.telemetry, this.#options.variables) };
    }
    return this.#configured.collector;
  }

  /** Skips a step's request and a team's reply, which repeat the findings of the team's request and steps' replies. */
  #countFindings({ before, task }: AppliedEvent): void {
    const known = before.sequence === 0 ? 0 : before.turns.length;
    if (task.turns.length > known && task.route.by !== "step") {
      for (const { rule } of task.turns.at(-1)?.findings ?? []) this.#tally.add("stripped_total", ["request", rule]);
    }
    if (task.findings.length === before.findings.length) return;
    if (traitsOf(this.#options.settings().config.agents.get(task.handoff?.agent ?? "")).hasSteps) return;
    for (const { rule } of task.findings.slice(before.findings.length))
      this.#tally.add("stripped_total", ["reply", rule]);
  }

  #handoffClosed(handoff: HandoffState, change: AppliedEvent): void {
    const { before, outcome, at } = change;
    // A handoff that waited for a sign-in is closed by the answer, without an outcome of its own.
    const state = outcome?.state ?? STATE.authRequired;
    const code = isFailure(state) ? causeOf(change) : undefined;
    const agent = this.labelFor(handoff.agent);
    this.#tally.add("handoffs_total", [agent, stateLabel(state), code ?? ""]);
    if (handoff.startedAt !== undefined) {
      this.#tally.add("handoff_duration_seconds", [agent], Math.max(0, at - handoff.startedAt) / 1000);
    }
    if (!before.span || !isSampled(before.span)) return;
    const config = this.#options.settings().config.agents.get(handoff.agent);
    this.#exporter.add(spanOfHandoff(before, before.span, { handoff, config, state, code, at }));
  }

  #taskEnded({ task, at }: AppliedEvent): void {
    const { id, route, status, span } = task;
    const { state } = status;
    const label = stateLabel(state);
    const code = isFailure(state) ? codeOf(task) : undefined;
    this.#tally.add("tasks_total", [this.labelFor(route.agent), label, code ?? ""]);
    if (span && isSampled(span)) this.#exporter.add(spanOfTask(task, span, { state, code, at }));
    this.#options.sink(LEVELS[state] ?? "debug", "A task has ended.", {
      task: id,
      parent: task.parent,
      caller: task.owner,
      agent: route.agent,
      skill: route.skill,
      state: label,
      code,
      ms: at - task.createdAt,
      trace_id: traceIdOf(task),
      span_id: span?.spanId,
    });
  }

  async #attempt<T extends ModelReply | number[][]>(
    call: Pick<ModelCall, "endpoint" | "operation"> & { signal: AbortSignal; trace?: SpanContext },
    answer: Promise<T>,
  ): Promise<T> {
    const { endpoint, operation, signal, trace } = call;
    const start = Date.now();
    const record = ({ usage, code }: Pick<ModelCall, "usage" | "code">) => {
      this.#tally.add("model_calls_total", [endpoint.name, operation, code ?? ""]);
      for (const [type, tokens] of Object.entries(usage ?? {})) {
        this.#tally.add("model_tokens_total", [endpoint.name, type], tokens);
      }
      if (!trace || !isSampled(trace)) return;
      this.#exporter.add(spanOfModelCall(trace, { endpoint, operation, start, end: Date.now(), usage, code }));
    };
    try {
      const reply: ModelReply | number[][] = await answer;
      record({ usage: Array.isArray(reply) ? undefined : reply.usage });
    } catch (error) {
      record({ code: signal.aborted ? "CANCELED" : error instanceof WaybillError ? error.code : "INTERNAL" });
    }
    return answer;
  }
}

function isFailure(state: TaskState): boolean {
  return state === STATE.failed || state === STATE.rejected;
}

function codeOf({ error }: TaskRecord): ErrorCode {
  return error?.code ?? "AGENT_ERROR";
}

/** Why a handoff failed. A task that is retried keeps no error, so then the code comes from the event. */
function causeOf({ task, event }: AppliedEvent): ErrorCode {
  if (task.phase === "ended") return codeOf(task);
  if (event.type === "failed") return event.code;
  if (event.type === "reported") return event.report.error?.code ?? "AGENT_ERROR";
  return event.type === "woke" ? "TIMEOUT" : "OUTCOME_UNKNOWN";
}
