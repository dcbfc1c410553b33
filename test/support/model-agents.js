import { modelStandIn } from "./model-server.js";

/** One stand-in for many model agents, each under its own name. `play` gives one its next replies. */
export async function cast() {
  const scripts = new Map();
  const server = await modelStandIn(async (body) => {
    const script = scripts.get(body.model);
    script.chats.push(body);
    const step = script.steps.length > 1 ? script.steps.shift() : script.steps[0];
    return typeof step === "function" ? step(body) : step;
  });
  return {
    refused: server.refused,
    model: (name, more) => ({ url: server.url, name, ...more }),
    /** The last step repeats. It gives the requests that the model will get. */
    play(name, ...steps) {
      scripts.set(name, { steps, chats: [] });
      return scripts.get(name).chats;
    },
  };
}

/** A step that calls tools, each given as `[name, arguments]`. */
export const calling = (...calls) => ({ calls: calls.map(([name, args]) => ({ name, arguments: args })) });

export const contentsOf = ({ messages }, role) =>
  messages.filter((message) => message.role === role).map(({ content }) => content);

export const errorOf = (task) => task.metadata["waybill/error"]?.code;
export const reasonOf = (task) => task.status.message.parts[0].text;
