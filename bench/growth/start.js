/** From the start of the process to its first right reply, beside mcp-hub. */
import { mcpHub } from "../calls/contenders.js";
import { enter, startFirst } from "../calls/contest.js";
import { median } from "../calls/load.js";
import { DIST, ours, withRunning } from "./rig.js";

const STARTS = 21;

export function measure({ dist = DIST }) {
  const contenders = [ours(() => ({}), dist), mcpHub((backend) => ({ url: `${backend}/mcp` }))];
  return withRunning([], async (_, backend) => {
    for (const contender of contenders) await startFirst(contender, backend.origin);
    const times = contenders.map(() => []);
    for (let start = 0; start < STARTS; start++) {
      for (const [index, contender] of contenders.entries()) {
        const { startMs, leave } = await enter(contender, backend.origin);
        times[index].push(startMs);
        await leave();
      }
    }
    const [own, rival] = times.map((each) => Math.round(median(each)));
    const target = `at most mcp-hub's ${rival} ms`;
    return [{ what: "From start to the first call", tenth: "", full: `${own} ms`, target, holds: own <= rival }];
  });
}
