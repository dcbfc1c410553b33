import { parse } from "yaml";
import { readConfig } from "../../src/config/file/read.ts";
import { fakeKey } from "../support/secrets.js";

const VALUES = { PORT: "9001", DATABASE_URL: "postgres://db.example.com/waybill" };

/** A value for each variable of a snippet. */
export function environmentFor(code) {
  const names = [...code.matchAll(/\$\{(?:env:)?(\w+)\}/g)].map(([, name]) => name);
  return Object.fromEntries(names.map((name) => [name, VALUES[name] ?? fakeKey()]));
}

/**
 * Reads a snippet as a configuration. Most are excerpts, so the agents that one names and leaves out are added, and
 * `guardrails` is put in a model agent. Any other complaint is thrown.
 */
export function configOf({ code, place }, env = environmentFor(code)) {
  const read = (text) => readConfig(text, { source: place, env, readFile: () => "-----BEGIN CERTIFICATE-----" });
  try {
    return read(code);
  } catch {
    const { guardrails, ...settings } = parse(code) ?? {};
    const model = { url: "http://127.0.0.1:8080/v1", name: "local" };
    const other = { a2a: "http://127.0.0.1:9001" };
    const completed = (agents) => {
      try {
        return read(JSON.stringify({ ...settings, agents }));
      } catch (error) {
        const [, missing] = /no agent is named ([\w-]+)/.exec(error.message) ?? [];
        if (!missing || missing in agents) throw error;
        return completed({ ...agents, [missing]: other });
      }
    };
    return completed({ other: guardrails ? { model, guardrails } : other, ...settings.agents });
  }
}
