/** Shows what agents and callers wrote. No markup is rendered and nothing is fetched. Only a web address becomes a link. */
import type { Part } from "../../../../../protocol/a2a/model.ts";
import type { Ref } from "../../../../../protocol/handle/claims.ts";
import { spelledOut } from "../../../../../protocol/invisible.ts";
import { valueAt } from "../../../../../protocol/json.ts";
import { toJson } from "../../../../../protocol/json-text/number.ts";
import { MCP_KEY } from "../../../../../protocol/metadata.ts";
import { BASE } from "../gateway/oauth.ts";
import { Action } from "./action.tsx";
import { save } from "./files.ts";
import { count, size } from "./format.ts";

const MAX_CHARACTERS = 100_000;
const MARKED = /(\[stripped:[\w:-]+\]|\\u\{[\da-f]+\}|https?:\/\/[^\s"]*[\w/])/;

/** Where someone decides by a text, it is shown whole, and with its invisible characters spelled out. */
interface Exactness {
  isExact?: boolean;
}

export function Parts({ parts, isExact }: Exactness & { parts: readonly (Part | Ref)[] }) {
  return (
    <div class="parts">
      {parts.map((part, at) => (
        <PartView key={at} part={part} isExact={isExact} />
      ))}
    </div>
  );
}

export function Json({ value, isExact }: Exactness & { value: unknown }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: It may scroll.
    <pre tabIndex={0} class={isExact ? "exact" : undefined}>
      <Text text={toJson(value, 2) ?? ""} isExact={isExact} />
    </pre>
  );
}

/** Highlights the markers of stripped secrets. The gateway's own pages, where it asks for a login or a yes, are links. */
export function Text({ text, isExact }: Exactness & { text: string }) {
  const pieces = (isExact ? spelledOut(text) : text.slice(0, MAX_CHARACTERS)).split(MARKED).map((piece, at) => {
    if (piece.startsWith(`${BASE}account/`) && at % 2 === 1) return <WebLink key={at} url={piece} />;
    return at % 2 === 0 || piece.startsWith("http") ? piece : <mark key={at}>{piece}</mark>;
  });
  const rest = isExact ? 0 : text.length - MAX_CHARACTERS;
  const saveAll = async () => save("text.txt", [text]);
  return (
    <>
      {pieces}
      {rest > 0 && (
        <span class="muted">
          {" "}
          … and {count(rest, "more character")}. <Action label="Save all" run={saveAll} />
        </span>
      )}
    </>
  );
}

export function WebLink({ url }: { url: string }) {
  return /^https?:\/\//i.test(url) ? (
    <a href={url} target="_blank" rel="noreferrer">
      {spelledOut(url)}
    </a>
  ) : (
    url
  );
}

function PartView({ part, isExact }: Exactness & { part: Part | Ref }) {
  if ("ref" in part)
    return (
      <p class="muted">
        {size(part.ref.size)}, kept at /blobs/{part.ref.sha256}
      </p>
    );
  const { text, url, raw, mediaType } = part;
  const uri = valueAt(part.metadata, [MCP_KEY, "resource", "uri"]);
  const filename = part.filename ?? (typeof uri === "string" ? uri.split("/").at(-1) || "file" : undefined);
  if (url !== undefined)
    return (
      <p class="text">
        <WebLink url={url} />
      </p>
    );
  if (raw !== undefined)
    return (
      <File
        {...{ filename, mediaType }}
        bytes={Math.floor(raw.replace(/=+$/, "").length * 0.75)}
        read={() => bytesOf(raw)}
      />
    );
  if (text === undefined) return <Json value={part.data} isExact={isExact} />;
  return (
    <>
      {filename && <File {...{ filename, mediaType }} bytes={new Blob([text]).size} read={() => text} />}
      <p class="text" dir="auto">
        <Text text={text} isExact={isExact} />
      </p>
    </>
  );
}

function File({
  filename,
  mediaType,
  bytes,
  read,
}: Pick<Part, "filename" | "mediaType"> & { bytes: number; read(): BlobPart }) {
  const name = spelledOut(filename ?? `file.${/^\w+\/(\w{1,5})$/.exec(mediaType ?? "")?.[1] ?? "bin"}`);
  return (
    <div class="file summary">
      <span>
        <strong>{name}</strong> <span class="muted">{[mediaType, size(bytes)].filter(Boolean).join(" · ")}</span>
      </span>
      <Action label="Save" name={`Save ${name}`} run={async () => save(name, [read()])} />
    </div>
  );
}

function bytesOf(base64: string): Uint8Array<ArrayBuffer> {
  return Uint8Array.from(atob(base64.replaceAll("-", "+").replaceAll("_", "/")), (character) =>
    character.charCodeAt(0),
  );
}
