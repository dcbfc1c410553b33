/** The two loads that the targets, the table and the plot are about, as calls at once. */
export const BUSY = 32;
export const ALONE = 1;

/** `{ id, name, busy, alone }` for each contender of a way. A load that was not run has no row. */
export function byContender(rows) {
  const [busy, alone] = [BUSY, ALONE].map((load) => rows.filter(({ concurrency }) => concurrency === load));
  // Two builds may have one name, but every load has the contenders in the same order.
  return (busy.length > 0 ? busy : alone).map(({ id, name }, place) => ({
    id,
    name,
    busy: busy[place],
    alone: alone[place],
  }));
}
