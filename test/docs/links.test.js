import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { anchorsOf, linksOf, PAGES, proseOf, ROOT, read } from "./pages.js";

const ALL_PAGES = [...PAGES, "CONTRIBUTING.md", "SECURITY.md", "CHANGELOG.md"];

test.each(ALL_PAGES)("every relative link of %s has its file and its heading", (page) => {
  const broken = linksOf(page).filter(
    ({ target, anchor }) => !existsSync(ROOT + target) || (anchor && !anchorsOf(target).includes(anchor)),
  );
  expect(broken.map(({ link }) => link)).toEqual([]);
});

test("the README links to every page", () => {
  const linked = ["README.md", ...linksOf("README.md").map(({ target }) => target)];
  expect(PAGES.filter((page) => !linked.includes(page))).toEqual([]);
});

test("each function that CONTRIBUTING.md follows is in the file beside it", () => {
  const rows = [...proseOf("CONTRIBUTING.md").matchAll(/^\| \d+ \| `(?:\w+\.)?(\w+)` \| \[.*?\]\((.*?)\)/gm)];
  const isDeclared = ([, name, path]) => new RegExp(`(function|^  async|^ ) \\*?${name}\\(`, "m").test(read(path));
  expect(rows.length).toBeGreaterThan(10);
  expect(rows.filter((row) => !isDeclared(row)).map(([row]) => row)).toEqual([]);
});
