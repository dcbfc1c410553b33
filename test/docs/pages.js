import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

export const read = (path) => readFileSync(ROOT + path, "utf8");

export const PAGES = [
  "README.md",
  ...readdirSync(`${ROOT}docs`).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
];

const FENCE = /^( *)```(\S*).*\n([\s\S]*?)^\1```$/gm;

/** Every fenced block of the manual. `place` is its page and line. */
export const SNIPPETS = PAGES.flatMap((page) => {
  const text = read(page);
  return [...text.matchAll(FENCE)].map(({ 1: indent, 2: language, 3: code, index }) => ({
    page,
    place: `${page}:${text.slice(0, index).split("\n").length}`,
    language,
    code: code.replace(new RegExp(`^${indent}`, "gm"), ""),
  }));
});

/** The snippets of a page that hold a phrase. */
export function snippetsWith(page, phrase) {
  return SNIPPETS.filter((snippet) => snippet.page === page && snippet.code.includes(phrase));
}

export const proseOf = (page) => read(page).replace(FENCE, "");

/** A page's headings as GitHub links to them. */
export function anchorsOf(page) {
  const seen = new Map();
  return [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) => {
    const slug = heading
      .toLowerCase()
      .replace(/\]\(.*?\)|[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-");
    const count = seen.get(slug) ?? 0;
    seen.set(slug, count + 1);
    return count ? `${slug}-${count}` : slug;
  });
}

/** A page's relative links. `target` is a path from the root. */
export function linksOf(page) {
  const prose = proseOf(page).replace(/`[^`\n]*`/g, "");
  return [...prose.matchAll(/(?:\]\(|^\[[^\]]+\]: |\b(?:src|href)=")([^)\s"]+)/gm)]
    .map(([, link]) => link)
    .filter((link) => !/^\w+:/.test(link))
    .map((link) => {
      const [path, anchor] = link.split("#");
      return { link, anchor, target: path ? posix.join(posix.dirname(page), path) : page };
    });
}
