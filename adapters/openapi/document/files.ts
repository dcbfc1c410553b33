/** The files of one document, on disk or on a server. It may refer only to what lies beside it. */
import { sha256 } from "../../../protocol/encoding.ts";
import { attempt, messageOf } from "../../../protocol/errors.ts";
import type { AgentSetup } from "../../../src/agents/agent.ts";
import { urlOf } from "../../../src/config/agents.ts";
import { isUrl } from "../../../src/config/kinds/openapi.ts";
import { readBody } from "../../../src/io/body.ts";
import { withoutLogin } from "../../../src/io/outbound/url-login.ts";
import { parseDocument } from "./parse.ts";

/** Opens a path that the configuration names, on a platform that has files. */
export type OpenFile = (path: string) => AsyncIterable<Uint8Array>;

/** One reading of a document, in which each file is parsed once. */
export interface DocumentReader {
  root: URL;
  read(file: URL): Promise<unknown>;
}

interface Version {
  /** Of its bytes, or else why it could not be read. */
  digest: string;
  /** The headers that ask a server whether it has changed. */
  conditions?: Record<string, string>;
}

type Content = Version & { bytes?: Uint8Array; error?: unknown };

/** Stands for the folder of a document on disk, so that all references are resolved as URLs. */
const FOLDER = "file:///document/";
const MAX_FILES = 5000;

export class DocumentFiles {
  readonly #setup: AgentSetup;
  readonly #openFile: OpenFile | undefined;
  readonly #root: URL;
  readonly #folder: string;
  readonly #versions = new Map<string, Version>();

  constructor(setup: AgentSetup, openFile: OpenFile | undefined) {
    const { openapi = "" } = setup.config;
    const name = openapi.split(/[/\\]/).at(-1) ?? "";
    this.#setup = setup;
    this.#openFile = openFile;
    this.#root = isUrl(openapi) ? withoutLogin(openapi) : new URL(FOLDER + encodeURIComponent(name));
    this.#root.hash = "";
    this.#folder = openapi.slice(0, openapi.length - name.length);
  }

  reader(signal: AbortSignal): DocumentReader {
    const parsed = new Map<string, Promise<unknown>>();
    this.#versions.clear();
    return {
      root: this.#root,
      read: (file) => {
        const value = parsed.get(file.href) ?? this.#parse(file, signal);
        parsed.set(file.href, value);
        return value;
      },
    };
  }

  /** Whether any file differs from what the latest reader got. */
  async haveChanged(signal: AbortSignal): Promise<boolean> {
    for (const [file, known] of this.#versions) {
      if ((await this.#fetch(new URL(file), signal, known)).digest !== known.digest) return true;
    }
    return false;
  }

  async #parse(file: URL, signal: AbortSignal): Promise<unknown> {
    if (this.#versions.size >= MAX_FILES) throw new Error(`a document has ${MAX_FILES} files at most`);
    const { bytes, error, ...version } = await this.#fetch(file, signal);
    this.#versions.set(file.href, version);
    if (!bytes) throw error;
    return parseDocument(bytes, this.#setup.limits);
  }

  async #fetch(file: URL, signal: AbortSignal, known?: Version): Promise<Content> {
    try {
      return await (this.#root.protocol === "file:" ? this.#fromDisk(file) : this.#download(file, signal, known));
    } catch (error) {
      return { digest: messageOf(error), error };
    }
  }

  async #fromDisk({ href }: URL): Promise<Content> {
    const path = href.startsWith(FOLDER) && attempt(() => decodeURIComponent(href.slice(FOLDER.length)));
    if (!path || path.split(/[/\\]/).some((step) => step === ".." || step === "") || !this.#openFile) {
      throw new Error("it is outside of the document's folder");
    }
    const { replyBytes } = this.#setup.limits;
    const bytes = await readBody(this.#openFile(this.#folder + path), (size) => {
      if (size > replyBytes) throw new Error(`it is over ${replyBytes} bytes (limits.replyBytes)`);
    });
    return contentOf(bytes);
  }

  /** A public document's host need not be the API's. So credentials go only to the API's, and only if it asks. */
  async #download(url: URL, signal: AbortSignal, known: Version | undefined): Promise<Content> {
    const { link, config, http } = this.#setup;
    if (url.origin !== this.#root.origin) throw new Error("it is on another server than the document");
    const isAtApi = url.origin === new URL(urlOf(config) ?? "").origin;
    const open = link.with({ url: config.openapi, config: {}, tokens: undefined, ...(!isAtApi && { http }) });
    const headers = { accept: "application/json, application/yaml, */*;q=0.5", ...known?.conditions };
    const request = { url, method: "GET", headers, signal } as const;

    let response = await open.request(request);
    if (isAtApi && [401, 403, 404].includes(response.status)) {
      response.discard();
      response = await link.request(request);
    }
    if (response.status >= 300) {
      response.discard();
      if (response.status === 304 && known) return known;
      throw new Error(`its server answered HTTP ${response.status}`);
    }
    const etag = response.header("etag");
    return { ...(await open.read(response, contentOf)), conditions: etag ? { "if-none-match": etag } : undefined };
  }
}

async function contentOf(bytes: Uint8Array): Promise<Content> {
  return { bytes, digest: await sha256(bytes as Uint8Array<ArrayBuffer>) };
}
