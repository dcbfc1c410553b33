import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";

export interface Column<Row> {
  title: string;
  /** `main` takes the room that is left, and a line of its own on a phone. */
  class: string;
  /** `isGone` is true for a row that only keeps its place. */
  cell(row: Row, isGone: boolean): ComponentChildren;
}

export interface TableProps<Row> {
  label: string;
  rows: Row[];
  keyOf(row: Row): string;
  columns: Column<Row>[];
  /** What it says while it has no rows. */
  none?: string;
}

/** While the pointer or the focus is in it, it keeps its rows and their order, and only their contents change. */
export function Table<Row>({ label, rows, keyOf, columns, none }: TableProps<Row>) {
  const table = useRef<HTMLTableElement>(null);
  const shown = useRef(rows);
  const [, setLeaves] = useState(0);
  const onLeave = () => setLeaves((leaves) => leaves + 1);
  // After a tap, an element counts as hovered until the next.
  const holds = matchMedia("(hover: hover)").matches ? ":hover, :has(:focus-visible)" : ":has(:focus-visible)";
  const latest = new Map(rows.map((row) => [keyOf(row), row]));
  const isHeld = table.current?.matches(`${holds}, :has(dialog)`);
  shown.current = isHeld ? shown.current.map((row) => latest.get(keyOf(row)) ?? row) : rows;
  const isBehind = shown.current.map(keyOf).join() !== rows.map(keyOf).join();
  if (shown.current.length === 0) return <p class="panel muted">{none}</p>;
  return (
    <div class="table">
      <table ref={table} aria-label={label} onPointerLeave={onLeave} onFocusOut={onLeave}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.title} scope="col" class={column.class}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {shown.current.map((row) => (
            <tr key={keyOf(row)}>
              {columns.map((column) => (
                <td key={column.title} class={column.class} data-title={column.title}>
                  {column.cell(row, !latest.has(keyOf(row)))}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {isBehind && <span class="tag held">Paused while you are in it</span>}
    </div>
  );
}
