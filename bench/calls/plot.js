/** Draws a run's CPU per call as an SVG that needs no other file. Dots and not bars, since a log scale has no zero. */
import { ALONE, BUSY, byContender } from "./loads.js";

const MARGIN = 20;
const LINE = 20;
const NAMES_WIDTH = 250;
const PANEL_WIDTH = 255;
/** Room for the figure beside a panel's last dot. */
const GUTTER = 60;
const FIRST_LINE = 104;
const PANELS = [
  { load: "busy", title: `${BUSY} calls at once` },
  { load: "alone", title: `${ALONE} call at a time` },
].map((panel, place) => ({ ...panel, left: MARGIN + NAMES_WIDTH + place * (PANEL_WIDTH + GUTTER) }));
const WIDTH = PANELS.at(-1).left + PANEL_WIDTH + GUTTER;

/** It has a background of its own, since a page's colours need not be those that the reader's system prefers. */
const STYLE = `
svg { --paper: #fff; --ink: #1f2328; --soft: #59636e; --rule: #d8dee4; --ours: #0969da }
@media (prefers-color-scheme: dark) { svg { --paper: #0d1117; --ink: #f0f6fc; --soft: #9198a1; --rule: #30363d; --ours: #58a6ff } }
svg { font: 13px system-ui, sans-serif; fill: var(--soft) }
rect { fill: var(--paper) }
line { stroke: var(--rule) }
text { stroke: var(--paper); stroke-width: 5px; stroke-linejoin: round; paint-order: stroke }
.title { font-size: 17px }
.title, .heading { fill: var(--ink); font-weight: 600 }
.tick { font-size: 11px; text-anchor: middle }
.guide { stroke-dasharray: 1 3 }
.ours { fill: var(--ours); font-weight: 600 }
.ours line { stroke: var(--ours) }
`;

const escaped = (words) => words.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
const text = (words, { x, y, kind }) =>
  `<text x="${x}" y="${y}"${kind ? ` class="${kind}"` : ""}>${escaped(words)}</text>`;
const millis = (micros) => (micros / 1000).toLocaleString("en-US", { maximumSignificantDigits: 2 });

/** Whole powers of ten around the values, and how far into a panel a value lies. */
function logScale(values) {
  const low = Math.floor(Math.log10(Math.min(...values)));
  const high = Math.floor(Math.log10(Math.max(...values))) + 1;
  return {
    ticks: Array.from({ length: high - low + 1 }, (_, step) => 10 ** (low + step)),
    offsetOf: (value) => Math.round((PANEL_WIDTH * (Math.log10(value) - low)) / (high - low)),
  };
}

function axis({ title, left }, { scale, bottom }) {
  const top = FIRST_LINE - 12;
  const ticks = scale.ticks.flatMap((tick) => {
    const x = left + scale.offsetOf(tick);
    const labels = [top - 6, bottom + 14].map((y) => text(`${millis(tick)} ms`, { x, y, kind: "tick" }));
    return [`<line x1="${x}" x2="${x}" y1="${top}" y2="${bottom}"/>`, ...labels];
  });
  return [text(title, { x: left, y: top - 26, kind: "heading" }), ...ticks];
}

function contenderLine(contender, { scale, y }) {
  const dots = PANELS.filter(({ load }) => contender[load]).flatMap(({ load, left }) => {
    const { cpuMicros } = contender[load];
    const [x, middle] = [left + scale.offsetOf(cpuMicros), y - 4];
    return [
      `<line x1="${left}" x2="${x}" y1="${middle}" y2="${middle}" class="guide"/>`,
      text(millis(cpuMicros), { x: x + 10, y }),
      `<circle cx="${x}" cy="${middle}" r="4.5"/>`,
    ];
  });
  const name = text(contender.name, { x: MARGIN + 12, y });
  return `<g${contender.id === "us" ? ' class="ours"' : ""}>${name}${dots.join("")}</g>`;
}

const costOf = ({ busy, alone }) => (busy ?? alone).cpuMicros;

export function plot({ node, cores, ways }) {
  const groups = ways.map(({ title, rows }) => ({ title, contenders: byContender(rows) }));
  const drawn = groups.flatMap(({ contenders }) =>
    contenders.flatMap(({ busy, alone }) => [busy ?? [], alone ?? []].flat()),
  );
  if (drawn.length === 0) throw new Error(`The plot needs a run at a concurrency of ${BUSY} or ${ALONE}.`);
  const scale = logScale(drawn.map(({ cpuMicros }) => cpuMicros));

  const lines = [];
  let y = FIRST_LINE;
  for (const { title, contenders } of groups) {
    lines.push(text(title, { x: MARGIN, y, kind: "heading" }));
    for (const contender of contenders.toSorted((a, b) => costOf(a) - costOf(b))) {
      y += LINE;
      lines.push(contenderLine(contender, { scale, y }));
    }
    y += 1.5 * LINE;
  }
  const bottom = y - LINE;
  const height = bottom + 14 + MARGIN;
  const title = `CPU per call in milliseconds, on Node ${node} and ${cores} cores. Log scale; less is better.`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">`,
    `<title>${escaped(title)}</title>`,
    `<style>${STYLE}</style>`,
    `<rect width="${WIDTH}" height="${height}" rx="6"/>`,
    text(title, { x: MARGIN, y: 32, kind: "title" }),
    ...PANELS.flatMap((panel) => axis(panel, { scale, bottom })),
    ...lines,
    "</svg>\n",
  ].join("\n");
}
