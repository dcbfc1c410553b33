/** Figures over time, as bars or lines on one scale that begins at zero. */
import { clock } from "./format.ts";
import type { Tone } from "./widgets.tsx";

const HEIGHT = 100;

export interface Series {
  name: string;
  tone: Tone;
  /** One for each step. A line has a gap where there is none. */
  values: (number | undefined)[];
}

export interface PlotProps {
  title: string;
  /** The figure for the whole span, and a word on it. */
  figure: string;
  remark?: string;
  times: string[];
  series: Series[];
  mark: "bars" | "lines";
  format(value: number): string;
}

export function Plot({ title, figure, remark, times, series, mark, format }: PlotProps) {
  const most = Math.max(0, ...series.flatMap(({ values }) => values.map((value) => value ?? 0)));
  const top = roundedUp(most);
  const y = (value: number) => HEIGHT * (1 - value / top);
  const timeAt = (step: number) => clock(times[step] ?? "", { hasSeconds: false });
  const valuesAt = (step: number) =>
    series.flatMap(({ name, values }) => (values[step] === undefined ? [] : `${name}: ${format(values[step])}`));
  return (
    <figure class="panel plot">
      <figcaption>
        <h2>{title}</h2>
        <strong>{figure}</strong> <span class="muted">{remark}</span>
      </figcaption>
      <div class="axis">
        <span>{format(top)}</span>
        {mark === "lines" && (
          <span class="legend">
            {series.map(({ name, tone }) => (
              <span key={name} class={`badge ${tone}`}>
                {name}
              </span>
            ))}
          </span>
        )}
      </div>
      <svg
        role="img"
        aria-label={`${title} over time, at most ${format(most)}`}
        viewBox={`0 0 ${times.length} ${HEIGHT}`}
        preserveAspectRatio="none"
      >
        <path class="grid" d={[0, HEIGHT / 2, HEIGHT].map((level) => `M0 ${level}H${times.length}`).join("")} />
        {series.map(({ name, tone, values }) => (
          <path key={name} class={`${mark} ${tone}`} d={mark === "bars" ? bars(values, y) : line(values, y)} />
        ))}
        {times.map((time, step) => (
          <rect key={time} x={step} width={1} height={HEIGHT}>
            <title>{[timeAt(step), ...valuesAt(step)].join("\n")}</title>
          </rect>
        ))}
      </svg>
      <div class="axis">
        <span>{timeAt(0)}</span>
        <span>now</span>
      </div>
    </figure>
  );
}

/** The next round number: 1, 2 or 5 times a power of ten. */
function roundedUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, value)));
  return power * ([1, 2, 5].find((factor) => factor * power >= value) ?? 10);
}

/** A bar is never so low that it can't be seen. */
function bars(values: Series["values"], y: (value: number) => number): string {
  return values
    .map((value, step) => (value ? `M${step + 0.12} ${HEIGHT}V${Math.min(HEIGHT - 2, y(value))}h0.76V${HEIGHT}z` : ""))
    .join("");
}

/** A point without neighbours is a line of no length, which its round ends make a dot. */
function line(values: Series["values"], y: (value: number) => number): string {
  const points = values.map((value, step) => {
    return value === undefined ? "" : `${values[step - 1] === undefined ? "M" : "L"}${step + 0.5} ${y(value)}h0`;
  });
  return points.join("");
}
