import type { Skill } from "../../../cards/profile.ts";
import { type WrittenSettings, withDefaults } from "../../config/kinds/model.ts";
import { targetOf } from "../../tasks/task.ts";
import type { Workflow } from "../workflow/workflow.ts";
import { Guardrails } from "./guardrails.ts";
import { Loop } from "./loop.ts";
import type { ModelSetup } from "./setup.ts";

/** A model with other agents as its tools. */
export function modelAgent(written: WrittenSettings, options: Omit<ModelSetup, "agent">): Workflow {
  const { name, directory } = options;
  const agent = withDefaults(written);
  const setup = { ...options, agent };
  const guardrails = { input: new Guardrails("input", setup), output: new Guardrails("output", setup) };
  const skills = agent.skills.map((skill): Skill => ({ ...skill, name: skill.name ?? skill.id }));
  const profile = {
    name,
    description: `Answers with a language model${agent.tools.length > 0 ? " and its tools" : ""}.`,
    outputModes: [agent.output ? "application/json" : "text/plain"],
    skills,
  };
  return {
    describe: async () => profile,
    run(workflow) {
      const named = directory.catalog.get(name)?.offer(targetOf(workflow.task).skill ?? "")?.skill.id;
      return new Loop({ setup, workflow, guardrails, skill: skills.find(({ id }) => id === named) }).run();
    },
  };
}
