// How Waybill bears growth: each measure at its size and at a tenth of it. See `--help`.
import { Argument, Command, InvalidArgumentError } from "commander";

const MEASURES = ["agents", "tasks", "streams", "reply", "memory", "start", "overload"];

function share(text) {
  if (!(Number(text) > 0)) throw new InvalidArgumentError("Expected a number above 0.");
  return Number(text);
}

const command = new Command("npm run bench:growth --")
  .description("Measures growth on the Node that runs this, and exits with 1 if a target is missed.")
  .addArgument(new Argument("[measures...]", "by default, all").choices(MEASURES))
  .option("--scale <share>", "multiplies every size", share, 1)
  .option("--dist <folder>", "a build of ours")
  .parse();

const line = (cells) => console.log(`| ${cells.join(" | ")} |`);
const head = [`Node ${process.versions.node}`, "at a tenth", "at full size", "target", "verdict"];
line(head);
line(head.map(() => "---"));
for (const name of command.args.length > 0 ? command.args : MEASURES) {
  const { measure } = await import(`./${name}.js`);
  for (const { what, tenth, full, target, holds } of await measure(command.opts())) {
    line([what, tenth, full, target, holds ? "holds" : "**missed**"]);
    if (!holds) process.exitCode = 1;
  }
}
