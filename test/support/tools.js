import * as z from "zod";

export const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";

export const SAMPLE_CONTENT = [
  { type: "text", text: "a caption", annotations: { priority: 0.5 } },
  { type: "image", data: PIXEL, mimeType: "image/png" },
  { type: "resource", resource: { uri: "file:///report.pdf", mimeType: "application/pdf", blob: "JVBERi0xLjQ=" } },
  { type: "resource", resource: { uri: "file:///notes.md", mimeType: "text/markdown", text: "# Notes" } },
  { type: "resource_link", uri: "https://files.example/big.zip", name: "big.zip", size: 12 },
];

const say = (text) => ({ content: [{ type: "text", text }] });

/** Gives an `McpServer` of either SDK version the same few tools. */
export function registerTools(server) {
  server.registerTool(
    "echo",
    { description: "Repeats a text.", inputSchema: z.object({ text: z.string() }) },
    ({ text }) => say(text),
  );
  server.registerTool(
    "add",
    {
      description: "Adds two numbers.",
      inputSchema: z.object({ a: z.number(), b: z.number() }),
      outputSchema: z.object({ sum: z.number() }),
    },
    ({ a, b }) => ({ ...say(String(a + b)), structuredContent: { sum: a + b } }),
  );
  server.registerTool("sample", { description: "Gives content of each kind." }, () => ({ content: SAMPLE_CONTENT }));
  server.registerTool("fail", { description: "Always fails." }, () => ({ ...say("it broke"), isError: true }));
  server.registerTool("environment", { description: "Lists its variables." }, () =>
    say(Object.keys(process.env).join(" ")),
  );
  return server;
}
